"""An issue's entry in `reports/` has all eight reports of its own patch, or does not exist."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator import decisions, reports
from orchestrator.errors import SonarError
from tests.support.seeding import add_done_batch, add_injection_batch, build_issue


def list_entries(workspace):
    """Map each entry of `reports/` to its symlink target, or to None for a directory."""
    return {
        path.name: path.readlink().name if path.is_symlink() else None for path in workspace.reports_directory.iterdir()
    }


def select_issues(batch, *keys):
    return replace(batch, issues=tuple(issue for issue in batch.issues if issue.key in keys))


@pytest.fixture
def batch(workspace):
    batch = add_done_batch(workspace, build_issue("k1"), build_issue("k2"), build_issue("k3"))
    reports.write_reports(workspace, batch)
    return batch


def test_issues_of_a_batch_share_one_directory_through_relative_symlinks(workspace, batch, tmp_path):
    assert list_entries(workspace) == {"k1": None, "k2": "k1", "k3": "k1"}
    moved_directory = workspace.reports_directory.rename(tmp_path / "elsewhere")
    assert {file.name: file.read_text() for file in (moved_directory / "k3").iterdir()} == reports.render_reports(
        workspace, batch
    )


def test_rewriting_removes_the_previous_reports(workspace, batch):
    reports.write_reports(workspace, replace(batch, ticket="SHOP-1"))

    assert [file.name for file in (workspace.reports_directory / "k2").glob("03*")] == ["03_jira_created.md"]
    assert list_entries(workspace) == {"k1": None, "k2": "k1", "k3": "k1"}


def test_symlink_of_an_issue_that_left_the_batch_is_removed(workspace, batch):
    reports.write_reports(workspace, select_issues(batch, "k1", "k3"))

    assert list_entries(workspace) == {"k1": None, "k3": "k1"}


def test_symlink_and_directory_can_replace_each_other(workspace, batch):
    reports.write_reports(workspace, select_issues(batch, "k2", "k3"))
    assert list_entries(workspace) == {"k1": None, "k2": None, "k3": "k2"}
    assert "| Issue | `k1`" in (workspace.reports_directory / "k1/08_cto_approval.md").read_text()

    reports.write_reports(workspace, select_issues(batch, "k1", "k2"))
    assert list_entries(workspace) == {"k1": None, "k2": "k1"}


def test_full_disk_leaves_the_previous_reports_unchanged(workspace, batch, monkeypatch):
    write_text = Path.write_text

    def fail_on_report_05(path, *arguments, **options):
        if path.name.startswith("05"):
            raise OSError(28, "No space left on device")
        return write_text(path, *arguments, **options)

    monkeypatch.setattr(Path, "write_text", fail_on_report_05)
    with pytest.raises(SonarError, match="No space left on device"):
        reports.write_reports(workspace, replace(batch, ticket="SHOP-1"))

    assert list_entries(workspace) == {"k1": None, "k2": "k1", "k3": "k1"}
    assert sorted(file.name for file in (workspace.reports_directory / "k1").iterdir()) == [
        *reports.render_reports(workspace, batch)
    ]


def test_key_with_path_traversal_stays_inside_the_reports_directory(workspace):
    reports.write_reports(workspace, add_injection_batch(workspace))

    assert {file.parent.parent for file in workspace.root.parent.rglob("*.md")} == {workspace.reports_directory}


def test_report_08_is_updated_on_each_decision(workspace, batch):
    report_path = workspace.reports_directory / "k2/08_cto_approval.md"
    assert "| | | | |" in report_path.read_text()

    decisions.apply_decisions(workspace, [decisions.create_decision(batch, approved=True, actor="B", via="cli")])
    assert "| **Approved** | B (cli) |" in report_path.read_text()

    decisions.apply_decisions(
        workspace, [decisions.create_decision(batch, approved=False, actor="C", via="desk", reason="No | no")]
    )
    assert "| **Rejected** | C (desk) |" in report_path.read_text()
    assert "| No \\| no |" in report_path.read_text()


def test_decision_without_a_report_directory_appears_when_it_is_written(workspace, batch):
    shutil.rmtree(workspace.reports_directory)

    (approved_batch,) = decisions.apply_decisions(
        workspace, [decisions.create_decision(batch, approved=True, actor="B", via="cli")]
    )
    reports.write_reports(workspace, approved_batch)

    assert "**Approved**" in (workspace.reports_directory / "k1/08_cto_approval.md").read_text()
