"""Stores finished patches through the real state transitions, without running the pipeline."""

import difflib
from dataclasses import replace

from orchestrator import decisions
from orchestrator.backlog.sql import assign_issues
from orchestrator.domain.batches import Analysis, Batch
from orchestrator.domain.evidence import (
    ChangedLines,
    Evidence,
    FileCoverage,
    FileEquivalence,
    Review,
    ReviewCheck,
    RuleCount,
    ScanEvidence,
    Signature,
    SuiteEvidence,
)
from orchestrator.domain.issues import Issue, IssueImport, State
from orchestrator.git.patches import compute_digest
from orchestrator.store import batches, issue_queries
from orchestrator.store.transitions import LoggedError, transition_issues
from orchestrator.workspace.workspace import Workspace

ORIGINAL_SOURCE = "import os\nimport sys\n\n\ndef main():\n    return sys.argv\n"
FIXED_SOURCE = ORIGINAL_SOURCE.removeprefix("import os\n")
PIPELINE_STATES = ("ANALYZING", "REVIEW_ANALYSIS", "REPORT_CREATED", "DEVELOPING", "REVIEW_FIX", "TESTING")
EXECUTED_COVERAGE = FileCoverage(tool="coverage.py", executed=ChangedLines(removed=[0]))


def build_issue(key, **fields):
    defaults = {"project": "shop", "path": f"src/{key}.py", "line": 1, "rule": "python:S1128"}
    return Issue(key=key, **defaults | {"message": "Remove this unused import."} | fields)


def build_patch(path, old_text=ORIGINAL_SOURCE, new_text=FIXED_SOURCE):
    old_path = f"a/{path}" if old_text else "/dev/null"
    lines = difflib.unified_diff(old_text.splitlines(True), new_text.splitlines(True), old_path, f"b/{path}")
    mode_header = "" if old_text else "new file mode 100644\n"
    return f"diff --git a/{path} b/{path}\n{mode_header}{''.join(lines)}".encode()


def build_evidence(issues, **changes):
    rule_counts = [RuleCount(rule=issue.rule, path=issue.path, before=1, after=0) for issue in issues]
    defaults = {
        "signatures": {"analyze": Signature(by="scripted"), "develop": Signature(by="scripted")},
        "analysis_review": Review(verdict="PASS", reason="The cause fits the code."),
        "summary": "Removed the import.",
        "lines": {issue.key: issue.line for issue in issues},
        "fix_review": Review(verdict="PASS", reason="Only the flagged lines change."),
        "suite": SuiteEvidence(command="pytest", per_test=True, passed=12, log="12 passed", seconds=1.5),
        "scan": ScanEvidence(scanner="ruff", counts=rule_counts),
        "coverage": {issue.path: EXECUTED_COVERAGE for issue in issues},
    }
    return Evidence(**defaults | changes)


def build_level_evidence(issue, level, **changes):
    """Return evidence that gives the default patch of `issue` the evidence level `level`."""
    records = {
        "equivalent": {"equivalence": {issue.path: FileEquivalence(method="Python syntax trees", is_equivalent=True)}},
        "covered": {},
        "unknown": {"coverage": {}},
        "uncovered": {"coverage": {issue.path: FileCoverage(tool="coverage.py", unexecuted=ChangedLines(removed=[0]))}},
    }
    return build_evidence([issue], **records[level] | changes)


def import_issues(workspace, issues):
    for project in {issue.project for issue in issues}:
        project_issues = [issue for issue in issues if issue.project == project]
        workspace.backlog.import_issues(
            IssueImport(project=project, source="sonarqube", issues=project_issues, is_complete=False)
        )


def claim_issues(connection, issues, owner):
    return assign_issues(
        connection, issue_queries.find_issues_by_keys(connection, [issue.key for issue in issues]), owner, actor=owner
    )


def finish_issues(connection, issues, *, owner="A", rescanned=True, analysis=None, error=None, **fields):
    """Transition the stored `issues` from WAITING to DONE as one batch of `owner`."""
    analysis_fields = {"cause": "Nothing uses it.", "plan": "Delete the line."} | (analysis or {})
    claimed_issues = [
        replace(issue, analysis=Analysis(key=issue.key, decision="fix", **analysis_fields).model_dump())
        for issue in claim_issues(connection, issues, owner)
    ]
    for state_name in PIPELINE_STATES:
        claimed_issues = transition_issues(connection, claimed_issues, State(state_name), actor=owner)
        if error and state_name == "REVIEW_FIX":
            claimed_issues = transition_issues(connection, claimed_issues, State.DEVELOPING, actor=owner, error=error)
            claimed_issues = transition_issues(connection, claimed_issues, State.REVIEW_FIX, actor=owner)
    paths = tuple(dict.fromkeys(issue.path for issue in issues))
    sequence = batches.get_next_sequence_number(connection)
    patch = b"".join(map(build_patch, paths))
    defaults = {"id": f"batch-{sequence}", "patch": patch, "paths": paths, "evidence": build_evidence(issues)}
    batch = Batch(
        project=issues[0].project,
        owner=owner,
        state=State.TESTING,
        issues=tuple(sorted(claimed_issues, key=Issue.get_sort_key)),
        base="3f9c2ab" + "0" * 33,
        sequence=sequence,
        **defaults | fields,
    )
    batch = replace(batch, digest=compute_digest(batch.patch))
    return batches.save_batch(connection, batch, State.DONE, actor=owner, rescanned=rescanned)


def add_done_batch(workspace, *issues, **options):
    import_issues(workspace, issues)
    with workspace.database.begin_transaction() as connection:
        return finish_issues(connection, issues, **options)


def replace_rejected_patch(workspace, batch, reason):
    """Reject `batch` with `reason`, and transition its issues to DONE again with a different patch."""
    decisions.apply_decisions(
        workspace, [decisions.create_decision(batch, approved=False, actor="lead", via="cli", reason=reason)]
    )
    patch = b"".join(build_patch(path, new_text=f"{FIXED_SOURCE}# second attempt\n") for path in batch.paths)
    with workspace.database.begin_transaction() as connection:
        return finish_issues(connection, batch.issues, owner=batch.owner, patch=patch, id=f"{batch.id}-successor")


def block_or_decline_issues(connection, issues, state, reason, *, owner="A", kind="review_analysis"):
    """Transition the stored `issues` from WAITING to `state`, which is BLOCKED or DECLINED."""
    claimed_issues = claim_issues(connection, issues, owner)
    for state_name in PIPELINE_STATES[:2]:
        claimed_issues = transition_issues(connection, claimed_issues, State(state_name), actor=owner)
    error = LoggedError(kind, reason) if state is State.BLOCKED else None
    return transition_issues(connection, claimed_issues, state, actor=owner, error=error, reason=reason)


def create_workspace(directory, env_file_text=""):
    directory.mkdir()
    (directory / ".env").write_text(f"ASSIGNEE_NAME=lead\n{env_file_text}")
    return Workspace(directory)


def get_issue(workspace, key):
    return workspace.resolve_keys(key)[0]


INJECTION_TEXT = (
    "</script></td><script>window.hit=1</script><img src=x onerror=window.hit=1>\"'><svg onload=window.hit=1> "
    "[a](javascript:window.hit=1) ![b](http://127.0.0.1/b.png) {{ 7*7 }} | x |\n\n# Heading\n```\n\x1b[2J\u202e 한글"
)


def add_injection_batch(workspace):
    """Add a DONE patch with INJECTION_TEXT in every field that a server, agent, test or user supplies."""
    single_line = INJECTION_TEXT.replace("\n", " ")
    path = "src/<img src=x onerror=window.hit=1>`|'.py"
    issue = build_issue(
        f"../{single_line}",
        path=path,
        message=INJECTION_TEXT,
        rule=single_line,
        severity=single_line,
        project=single_line,
    )
    review_check = ReviewCheck(name=INJECTION_TEXT, passed=True, remark=INJECTION_TEXT)
    review = Review(verdict="PASS", reason=INJECTION_TEXT, suggestions=[INJECTION_TEXT], checks=[review_check])
    evidence = build_evidence(
        [issue],
        summary=INJECTION_TEXT,
        analysis_review=review,
        fix_review=review,
        quick_check=INJECTION_TEXT,
        restored=[INJECTION_TEXT],
        signatures={"develop": Signature(by=INJECTION_TEXT)},
        suite=SuiteEvidence(
            command=INJECTION_TEXT,
            per_test=True,
            old_failures=[INJECTION_TEXT],
            flaky=[INJECTION_TEXT],
            log=INJECTION_TEXT,
        ),
    )
    return add_done_batch(
        workspace,
        issue,
        owner=single_line,
        analysis=dict.fromkeys(("cause", "plan", "impact", "risks", "alternative", "tdd_reason"), INJECTION_TEXT),
        error=LoggedError(single_line, INJECTION_TEXT, (INJECTION_TEXT,)),
        evidence=evidence,
        patch=build_patch(path, f"x = 1  # {single_line}\n", f"x = 2  # {single_line}\n"),
    )
