import contextlib
import copy
import gzip
import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.errors import SonarError
from orchestrator.intake.files import MAX_FILE_MB
from orchestrator.intake.importer import import_from_file
from orchestrator.workspace.workspace import Workspace
from tests.support.executables import REPOSITORY_ROOT
from tests.support.harness import CliHarness

SAMPLE_DIRECTORY = REPOSITORY_ROOT.parent / "shared/samples/sonar"


def create_issue_json(key, **fields):
    defaults = {"rule": "python:S1481", "component": "a:shop:src/장바구니 1.py", "project": "a:shop", "line": 3}
    return {"key": key, **defaults, "severity": "MINOR", "type": "CODE_SMELL", "message": "변수를 지우세요."} | fields


def create_response(*issues, total=None):
    return {"paging": {"total": len(issues) if total is None else total}, "issues": list(issues), "components": []}


RESPONSE = create_response(
    create_issue_json("k1"), create_issue_json("k2", impacts=[{"softwareQuality": "SECURITY", "severity": "LOW"}])
)
RESPONSE_TEXT = json.dumps(RESPONSE, indent=1, ensure_ascii=False)
LOCATION = {"physicalLocation": {"artifactLocation": {"uri": "a.py", "uriBaseId": "R"}, "region": {"startLine": 1}}}
SARIF = {
    "runs": [
        {
            "tool": {
                "driver": {"name": "x", "rules": [{"id": "A", "help": {"text": "A"}, "properties": {"tags": []}}]}
            },
            "originalUriBaseIds": {"R": {"uri": "file:///ci/"}},
            "versionControlProvenance": [{"revisionId": "abc"}],
            "invocations": [{"toolExecutionNotifications": [{"message": {"text": "No."}, "level": "note"}]}],
            "results": [{"ruleIndex": 0, "level": "note", "message": {"text": "A."}, "locations": [LOCATION]}],
        }
    ]
}


@pytest.fixture
def import_content(tmp_path):
    def write_and_import(content, *project_names):
        path = tmp_path / "내 파일.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return import_from_file(Workspace(tmp_path), project_names, path, print)

    return write_and_import


@pytest.mark.parametrize(
    "content",
    [
        RESPONSE_TEXT.encode("utf-8-sig"),
        RESPONSE_TEXT.replace("\n", "\r\n").encode("utf-16"),
        RESPONSE_TEXT.encode("utf-16-be"),
        RESPONSE_TEXT.replace("MINOR", "minor").replace("CODE_SMELL", "Code_Smell").encode(),
        "\n".join(json.dumps(create_response(issue, total=2)) for issue in RESPONSE["issues"]).encode(),
        [create_response(issue, total=2) for issue in RESPONSE["issues"]],
    ],
    ids=["BOM", "PowerShell", "UTF-16 BE", "letter case", "appended pages", "list of pages"],
)
def test_encoding_and_page_layout_do_not_affect_the_issues(import_content, content):
    [issue_import] = import_content(content)
    assert [issue_import] == import_content(RESPONSE)
    assert issue_import.is_complete
    assert (issue_import.issues[0].path, issue_import.issues[0].message) == ("src/장바구니 1.py", "변수를 지우세요.")


@pytest.mark.parametrize(
    "content",
    [
        RESPONSE["issues"],
        create_response(create_issue_json("k1"), total=2),
        create_response(*(create_issue_json(f"k{number}") for number in range(10_000))),
    ],
    ids=["a list", "one page", "Cloud's cap"],
)
def test_possibly_incomplete_file_closes_nothing_and_prints_a_warning(import_content, content, capsys):
    assert not import_content(content)[0].is_complete
    assert "left open" in capsys.readouterr().out


def test_severity_is_the_highest_impact_unless_the_legacy_severity_is_blocker(import_content):
    impacts = [
        {"softwareQuality": "MAINTAINABILITY", "severity": "LOW"},
        {"softwareQuality": "RELIABILITY", "severity": "HIGH"},
    ]
    issues = [
        create_issue_json("k1"),
        create_issue_json("k2", impacts=impacts, type=None),
        create_issue_json("k3", impacts=impacts, severity="BLOCKER"),
    ]
    assert [(issue.severity, issue.type) for issue in import_content(issues)[0].issues] == [
        ("MINOR", "CODE_SMELL"),
        ("HIGH", "BUG"),
        ("BLOCKER", "CODE_SMELL"),
    ]


def test_only_open_issues_are_imported(import_content):
    non_open_fields = [{"resolution": "WONTFIX"}, {"status": "CLOSED"}, {"status": "OPEN", "issueStatus": "IN_SANDBOX"}]
    issues = [
        create_issue_json("open", status="A_NEW_KIND"),
        *(create_issue_json(str(fields), **fields) for fields in non_open_fields),
    ]
    assert [issue.key for issue in import_content(issues)[0].issues] == ["open"]


def test_project_argument_renames_a_single_project_or_selects_one_of_several(import_content):
    assert import_content(RESPONSE, "shop")[0].issues[0].project == "shop"
    response = create_response(
        create_issue_json("k1"), create_issue_json("k2", project="billing", component="billing:b.py")
    )
    assert [issue_import.project for issue_import in import_content(response)] == ["a:shop", "billing"]
    assert [issue.key for issue_import in import_content(response, "billing") for issue in issue_import.issues] == [
        "k2"
    ]
    with pytest.raises(SonarError, match="no issues of shop"):
        import_content(response, "shop")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "is empty"),
        (b"\r\n<!DOCTYPE html><title>Log in</title>", "login page"),
        (b'{"errors":[{"msg":"Insufficient privileges"}]}', "error response: Insufficient privileges"),
        (RESPONSE_TEXT[:200].encode(), "truncated"),
        (b"[" * 100_000, "truncated or corrupt"),
        (b"key,rule\nk1,S1", "not JSON"),
        (gzip.compress(RESPONSE_TEXT.encode(), mtime=0), "not Unicode text"),
        ({"hotspots": []}, "neither SonarQube's issues nor SARIF"),
        (create_response(), "contains no issues"),
        (create_response({"key": "k1", "project": "shop"}), "has no 'component'"),
        ({"runs": [{}]}, "not valid SARIF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_names_the_file_and_the_cause(create_harness, content, expected_message):
    harness = create_harness({})
    path = harness.directory / "내 파일.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(SonarError, match=f"내 파일.json .*{expected_message}"):
        import_from_file(harness.open_workspace(), [], path, print)


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_FILE_MB * 1024**2 + 1)
    with pytest.raises(SonarError, match=f"larger than {MAX_FILE_MB} MB"):
        import_from_file(Workspace(tmp_path), [], tmp_path / "huge.json", print)


def walk_json(value):
    """Yield (container, key) for every nested element of the JSON `value`."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from walk_json(value[key])


@pytest.mark.parametrize("valid_document", [RESPONSE, SARIF], ids=["search response", "SARIF"])
def test_corrupt_value_raises_only_sonar_errors(tmp_path, valid_document):
    workspace, path = CliHarness(tmp_path, {"a.py": "x = 1\n"}).open_workspace(), tmp_path / "corrupt.json"
    invalid_values = [None, True, -1, 2**70, 1e400, "", "\x00\ud800", "../..", "//[", [], {}, [None], {"text": 1}, [[]]]

    @settings(max_examples=150)
    @given(st.integers(0, len(list(walk_json(valid_document))) - 1), st.sampled_from(invalid_values))
    def import_corrupt_document(index, value):
        document = copy.deepcopy(valid_document)
        container, key = list(walk_json(document))[index]
        container[key] = value
        path.write_text(json.dumps(document))
        imports = []
        with contextlib.suppress(SonarError):
            imports = import_from_file(workspace, ["shop"], path, print)
        for issue_import in imports:
            assert workspace.backlog.import_issues(issue_import).reported_count == len(
                {issue.key for issue in issue_import.issues}
            )

    import_corrupt_document()


@pytest.mark.skipif(not SAMPLE_DIRECTORY.is_dir(), reason="the directory of captured responses does not exist")
@pytest.mark.parametrize(
    ("sample_name", "expected_issue_count", "is_complete", "expected_first_path"),
    [
        ("2018-groovy", 17, True, "src/com/tsystems/sbs/jenkinslib/SbsBuild.groovy"),
        (
            "2018-java-multimodule",
            106,
            True,
            "cart-common-folder/src/main/java/com/example/sonarqube/CloseResource.java",
        ),
        ("cloud-2026-python", 20, True, "src/ollama_client.py"),
        ("cloud-html-total-capped", 100, False, "doxygen/html/doxygen_crawl.html"),
    ],
)
def test_responses_captured_from_real_servers_are_parsed(
    import_content, sample_name, expected_issue_count, is_complete, expected_first_path
):
    [issue_import] = import_content((SAMPLE_DIRECTORY / f"real-issues-{sample_name}.json").read_bytes())
    assert (len(issue_import.issues), issue_import.is_complete, issue_import.issues[0].path) == (
        expected_issue_count,
        is_complete,
        expected_first_path,
    )


def test_endless_pipe_is_rejected_at_the_size_limit(tmp_path):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as writer:
        with pytest.raises(SonarError, match=f"larger than {MAX_FILE_MB} MB"):
            import_from_file(Workspace(tmp_path), [], Path(f"/dev/fd/{writer.stdout.fileno()}"), print)
        writer.kill()
