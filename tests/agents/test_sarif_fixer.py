import json
from dataclasses import replace

import pytest

from orchestrator.agents.fixers.sarif import SarifFixer
from orchestrator.domain.suggested_fixes import decode_fix
from orchestrator.intake.files import read_documents
from orchestrator.intake.findings import build_imports
from orchestrator.intake.sarif_fixes import FixEncoder
from orchestrator.sarif import SarifFix, compact_result, read_sarif
from orchestrator.sarif.paths import RepositoryLayout

CONTENT = "\ufeffone\r\n😀 old é\r\nend".encode()
SOURCE = "import a\n\nf(old, old)\ng(old)\n"


def create_replacement(text="new", **region):
    return {"deletedRegion": region, "insertedContent": {"text": text}}


def create_result(line, *replacements, changed_paths=("a.txt",)):
    changes = [{"artifactLocation": {"uri": path}, "replacements": replacements} for path in changed_paths]
    location = {"physicalLocation": {"artifactLocation": {"uri": "a.txt"}, "region": {"startLine": line}}}
    return {"ruleId": "R", "message": {"text": "M"}, "locations": [location], "fixes": [{"artifactChanges": changes}]}


def create_log(results, tool="lint"):
    return json.dumps({"runs": [{"tool": {"driver": {"name": tool}}, "results": results}]})


def read_runs(results, tool="lint"):
    return read_sarif(json.loads(create_log(results, tool), object_hook=compact_result), RepositoryLayout())


@pytest.mark.parametrize(
    ("column_kind", "region", "expected_range"),
    [
        ("utf16CodeUnits", {"startLine": 2, "startColumn": 4, "endColumn": 7}, (0, 2, 0, 5)),
        ("unicodeCodePoints", {"startLine": 2, "startColumn": 3, "endColumn": 6}, (0, 2, 0, 5)),
        ("utf16CodeUnits", {"charOffset": 8, "charLength": 3}, (0, 2, 0, 5)),
        ("unicodeCodePoints", {"charOffset": 7}, (0, 2, 0, 2)),
        (None, {"byteOffset": 13, "byteLength": 3}, (0, 2, 0, 5)),
        (None, {"startLine": 2}, (0, 0, 0, 7)),
        (None, {"startLine": 2, "endLine": 3, "endColumn": 1}, (0, 0, 1, 0)),
        (None, {"startLine": 1, "startColumn": 2, "endColumn": 4, "snippet": {"text": "ne"}}, (-1, 1, -1, 3)),
        (None, {"startLine": 1, "snippet": {"text": "two"}}, None),
        (None, {"startLine": 2, "startColumn": 4, "endColumn": 7}, None),
        ("utf16CodeUnits", {"startLine": 2, "startColumn": 2}, None),
        (None, {"charOffset": 4}, None),
        (None, {"byteOffset": 1}, None),
        (None, {"startLine": 1, "endColumn": 9}, None),
        (None, {"startLine": 1, "startColumn": 3, "endColumn": 2}, None),
        (None, {"startLine": 1, "startColumn": 0}, None),
        (None, {"startLine": 4}, None),
        (None, {"startLine": "1"}, None),
        (None, {}, None),
    ],
)
def test_region_is_resolved_only_if_it_is_valid_and_unambiguous(column_kind, region, expected_range):
    encoded_fix = FixEncoder(CONTENT).encode_fix(SarifFix(json.dumps([create_replacement(**region)]), column_kind), 2)
    assert (encoded_fix and decode_fix(encoded_fix)[0][:4]) == expected_range


def test_semgrep_file_has_byte_columns_and_inserts_whole_lines(tmp_path):
    region = {"startLine": 2, "startColumn": 6, "endLine": 2, "endColumn": 9}
    results = [create_result(2, create_replacement(text, **region)) for text in ("😀 new é", "other new é")]
    (tmp_path / "semgrep.sarif").write_text(create_log(results, "Semgrep OSS"))
    [run] = read_sarif(*read_documents(tmp_path / "semgrep.sarif"), RepositoryLayout())
    encoded_fix, outdated_fix = (FixEncoder(CONTENT).encode_fix(finding.fix, 2) for finding in run.findings)
    [replacement] = decode_fix(encoded_fix)
    assert (replacement[:4], replacement.text, outdated_fix) == ((0, 2, 0, 5), "new", None)


def test_unusable_fix_is_dropped_and_its_finding_is_kept():
    replacement = create_replacement(startLine=1)
    results = [
        create_result(1, replacement, changed_paths=["b.txt"]),
        create_result(1, replacement, changed_paths=["a.txt", "b.txt"]),
        create_result(1) | {"fixes": [7]},
    ]
    runs = [*read_runs(results), *read_runs([create_result(1, replacement)], tool="ruff")]
    assert [finding.fix for run in runs for finding in run.findings] == [None] * 4


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fix_follows_moved_lines_and_skips_changed_lines_and_conflicts(agent_harness, newline):
    worktree = agent_harness.commit_files({"a.txt": SOURCE.replace("\n", newline)})
    results = [
        create_result(
            3,
            create_replacement(startLine=3, startColumn=8, endColumn=11),
            create_replacement("import b\n", startLine=2, endColumn=1),
            create_replacement("import c\n", startLine=2, endColumn=1),
        ),
        create_result(3, create_replacement("conflict", startLine=3)),
        create_result(3, create_replacement(startLine=1), create_replacement("overlap", startLine=1, startColumn=3)),
        create_result(4, create_replacement(startLine=4, startColumn=3, endColumn=6)),
    ]
    commit = agent_harness.base_commit
    [issue_import] = build_imports(read_runs(results), "shop", agent_harness.clone, commit, commit, is_base_scan=True)
    moved_issues = [replace(issue, line=issue.line + 1) for issue in issue_import.issues]
    (worktree.root / "a.txt").write_text("# header\n" + SOURCE.replace("g(old)", "g(own)"), newline=newline)

    assert SarifFixer().find_fixable_keys(worktree, moved_issues) == {moved_issues[0].key}
    assert len(SarifFixer().fix_issues(worktree, moved_issues).skipped_keys) == 3
    expected_source = "# header\nimport a\nimport b\nimport c\n\nf(old, new)\ng(own)\n"
    assert agent_harness.read_file("a.txt") == expected_source.replace("\n", newline)
