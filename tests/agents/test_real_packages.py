"""Tests the whole workflow without a model, on two PyPI packages with their own test suites."""

import json
import shlex
import subprocess
import sys
import tarfile

import pytest
from ruff import find_ruff_bin

from tests.support.executables import TOOLS_DIRECTORY, skip_or_fail

RUFF_OPTIONS = "--isolated --select E,F,W,B,UP,SIM,C4,RET,PIE,PLR,RUF"


def create_package_harness(create_harness, package_name, ruff_options):
    archive_path = TOOLS_DIRECTORY / "sdists" / f"{package_name}.tar.gz"
    if not archive_path.exists():
        skip_or_fail(f"{archive_path.name} is not downloaded (see .ci/install/agents.sh)")
    with tarfile.open(archive_path) as archive_file:
        files = {
            member.name.partition("/")[2]: archive_file.extractfile(member).read()
            for member in archive_file
            if member.isfile()
        }
    scan_command = f"ruff check --no-cache {ruff_options} --output-format sarif ."
    return create_harness(files, AGENT_CLI="none", SCAN_COMMAND=scan_command, TEST_COMMAND=None)


def fix_and_apply_all_issues(harness):
    for command in ("intake --scan", "run --all", "approve --all", "apply"):
        harness.run_sonar(*command.split())


def scan_repository(harness, ruff_options):
    command = [find_ruff_bin(), "check", "--no-cache", *shlex.split(ruff_options), "--output-format=json"]
    return json.loads(subprocess.run(command, cwd=harness.repository, capture_output=True).stdout)


def count_safely_fixable_findings(harness):
    return sum(
        bool(finding["fix"]) and finding["fix"]["applicability"] == "safe"
        for finding in scan_repository(harness, RUFF_OPTIONS)
    )


def run_test_suite(harness):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(
        command, cwd=harness.repository, env=harness.env, capture_output=True, check=True
    ).stdout.decode()


@pytest.mark.slow
@pytest.mark.parametrize(("package_name", "test_count"), [("schema-0.7.8", 118), ("toolz-1.2.0", 193)])
def test_ninety_percent_of_safely_fixable_findings_are_fixed_and_the_suite_passes(
    create_harness, package_name, test_count
):
    harness = create_package_harness(create_harness, package_name, RUFF_OPTIONS)
    initial_count = count_safely_fixable_findings(harness)

    fix_and_apply_all_issues(harness)

    assert initial_count > 30 and count_safely_fixable_findings(harness) <= initial_count / 10
    assert f"{test_count} passed" in run_test_suite(harness)


@pytest.mark.slow
def test_fix_that_breaks_tests_is_blocked_and_the_rest_of_its_batch_is_applied(create_harness):
    """`not a == b` differs from `a != b` for the dictionaries in one of toolz's test files."""
    ruff_options = """--isolated --select SIM201,SIM300 --config 'lint.extend-safe-fixes=["SIM201"]'"""
    harness = create_package_harness(create_harness, "toolz-1.2.0", ruff_options)
    initial_findings = scan_repository(harness, ruff_options)

    fix_and_apply_all_issues(harness)

    [blocked_issue] = [issue for issue in harness.get_issues().values() if issue.state == "BLOCKED"]
    assert (blocked_issue.rule, blocked_issue.path) == ("SIM201", "toolz/tests/test_dicttoolz.py")
    assert "test_dicttoolz" in blocked_issue.reason
    assert len(initial_findings) > 10 and [
        finding["location"]["row"] for finding in scan_repository(harness, ruff_options)
    ] == [blocked_issue.line]
    assert "193 passed" in run_test_suite(harness)
