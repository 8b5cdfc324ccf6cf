import pytest

from orchestrator.agents.fixers.eslint import EslintFixer
from orchestrator.domain.issues import hash_line
from orchestrator.domain.locations import TextRange, encode_locations
from orchestrator.errors import SonarError
from tests.support.agent_harness import create_issue
from tests.support.executables import require_executable

CONFIGURATION = """console.log("loading");
export default [{ rules: { "prefer-const": "error", "dot-notation": "error" } }];
"""
SOURCE = """\ufeffexport function f(a, b) {\r
  g("😀", { a: a, b: b });\r
  var size = a["size"];\r
  return size + b["size"];\r
}\r
"""


def install_eslint(worktree):
    (worktree.root / "node_modules/.bin").mkdir(parents=True)
    (worktree.root / "node_modules/.bin/eslint").symlink_to(require_executable("eslint"))


def test_only_the_requested_issues_and_the_findings_that_they_introduce_are_fixed(agent_harness):
    worktree = agent_harness.commit_files({"web/eslint.config.mjs": CONFIGURATION, "web/a.js": SOURCE})
    install_eslint(worktree)
    columns = {
        "line_hash": hash_line(SOURCE.splitlines()[1].encode()),
        "locations": encode_locations(TextRange(18, 0, 19), []),
    }
    issues = [
        create_issue("shorthand", "web/a.js", 2, "javascript:S3498", **columns),
        create_issue("var", "web/a.js", 3, "javascript:S3504"),
        create_issue("dot", "web/a.js", 4, "external_eslint_repo:dot-notation"),
        create_issue("not reported", "web/a.js", 1, "eqeqeq"),
    ]

    result = agent_harness.create_fixers()[-1].fix_issues(worktree, issues)

    assert result.skipped_keys == {"not reported"}
    expected_source = SOURCE.replace("b: b", "b").replace("var", "const").replace('b["size"]', "b.size")
    assert agent_harness.read_file("web/a.js") == expected_source


def test_setup_runs_only_for_a_configured_file_and_a_missing_eslint_fixes_nothing(agent_harness):
    worktree = agent_harness.commit_files({"web/eslint.config.mjs": "", "web/a.js": SOURCE, "a.js": SOURCE})
    prepared_worktrees = []
    fixer = EslintFixer(agent_harness.create_sandbox(), 60, prepared_worktrees.append)
    unconfigured_issue, issue = (create_issue(path, path, 3, "no-var") for path in ("a.js", "web/a.js"))

    assert (fixer.find_fixable_keys(worktree, [unconfigured_issue]), prepared_worktrees) == (set(), [])
    assert (fixer.find_fixable_keys(worktree, [issue]), prepared_worktrees) == (set(), [worktree])
    with pytest.raises(SonarError, match="did not install ESLint"):
        fixer.fix_issues(worktree, [issue])
