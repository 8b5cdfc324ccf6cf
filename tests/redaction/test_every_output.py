"""Runs the real commands on a project that contains each kind of secret, and searches every output for them."""

import json
import os
import pty
import re
import shlex
import signal
import sys

import httpx
import pytest

from orchestrator.domain.evidence import SuiteEvidence
from orchestrator.domain.issues import State, hash_line
from orchestrator.store.transitions import LoggedError
from tests.support import mcp_client, seeding
from tests.support.harness import CliHarness, create_issue, generate_module
from tests.support.jira import FakeJira
from tests.support.sheets import FakeSheets

# Each secret has MARKER at both ends, so that a truncated or escaped copy is found too.
MARKER = "Zq7"
SECRETS = {
    kind: f"{MARKER}-{kind}_${MARKER}"
    for kind in ("dotenv", "local", "environment", "command", "message", "line", "unquoted")
}
FILES = {
    ".gitignore": ".env*\n",
    "quoted.py": f'PASSWORD = "{SECRETS["message"]}"\n',
    "unnamed.py": f'connection = login("admin", "{SECRETS["line"]}")\n',
    "deploy.yml": f"password: {SECRETS['unquoted']}\n",
    "context.py": f'COPY = "{SECRETS["line"]}"\nV = "smell"\n',
    "retried.py": generate_module(1),
    "check.sh": 'cat .env; echo "$DEPLOY_TOKEN $PGPASSWORD"; ! grep -rn --include=*.py broken .\n',
}
SCANNER = """
import json, pathlib, re
results = []
for path in sorted(pathlib.Path().glob("*.*")):
    for number, line in enumerate(path.read_text().splitlines(), 1):
        passwords = re.findall('^PASSWORD = "(.*)"', line)
        findings = [("B105", f"Possible hardcoded password: '{password}'") for password in passwords]
        findings += [("G101", "Potential hardcoded credentials")] * ('"admin", "' in line)
        findings += [("yaml-secret", "Do not commit this.")] * line.startswith("password:")
        findings += [("SMELL", "A smell.")] * ("smell" in line)
        location = {"physicalLocation": {"artifactLocation": {"uri": path.name}, "region": {"startLine": number}}}
        results += [{"ruleId": rule, "message": {"text": text}, "locations": [location]} for rule, text in findings]
print(json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "scan"}}, "results": results}]}))
"""
AGENT = f"""
import re
QUOTATION = "I saw " + " and ".join({list(SECRETS.values())!r})

def analyze(request):
    return {{"issues": [analysis | {{"cause": QUOTATION}} for analysis in default_agent.analyze(request)["issues"]]}}

def develop(request):
    for issue in request["issues"]:
        if issue["rule"] != "SMELL":
            write_file(issue["path"], re.sub('"{MARKER}[^"]*"', 'input()', read_file(issue["path"])))
        else:
            edit_line(issue, "broken", "smell")
            edit_line(issue, "smell", "broken" if (issue["path"], request["attempt"]) == ("retried.py", 1) else "clean")
    return {{"summary": QUOTATION}}

def review_analysis(request):
    if request["issues"][0]["path"] == "deploy.yml":
        return {{"verdict": "FAIL", "reason": "Rejected by policy: " + QUOTATION, "suggestions": [QUOTATION]}}
    return {{"verdict": "PASS", "reason": QUOTATION}}
"""


def find_leaks(outputs):
    """Return the text around the first secret of each of `outputs` that contains one, by output name."""
    return {
        output_name: output[max(0, marker_offset - 80) : marker_offset + 40]
        for output_name, output in outputs.items()
        if (marker_offset := output.find(MARKER)) >= 0
    }


def read_files(directory):
    return {str(path): path.read_text() for path in directory.rglob("*") if path.is_file()}


def collect_command_outputs(harness, keys):
    commands = [("list",), ("list", "--json"), ("group",), ("group", "--json"), *(("show", key) for key in keys)]
    commands.append(("dashboard", "--output", harness.directory / "dashboard.html"))
    results = {shlex.join(map(str, command)): harness.run_sonar(*command) for command in commands}
    outputs = {command_line: result.stdout + result.stderr for command_line, result in results.items()}
    return outputs | {"dashboard file": (harness.directory / "dashboard.html").read_text()}


def collect_review_ui_outputs(harness):
    """Return the body of every GET route, for every patch and report, from a server with its own secret registry."""
    with harness.start_sonar("dashboard", "--serve") as process:
        try:
            origin, token = re.search(r"(http\S+)/\?token=(\S+)", process.stdout.readline().decode()).groups()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=origin, headers=headers, trust_env=False, timeout=60) as client:

                def get_body(path):
                    return client.get(path).raise_for_status().text

                paths = ["/", "/patches", "/overview", "/issues", "/blocked", "/status"]
                for entry in json.loads(get_body("/patches")):
                    query = f"?id={entry['id']}"
                    report_names = re.findall(r'data-name="(.*?)"', get_body(f"/patch{query}"))
                    paths += [f"/patch{query}", f"/rejection-effect{query}"]
                    paths += [f"/report{query}&name={report_name}" for report_name in report_names]
                return {f"GET {path}": get_body(path) for path in paths}
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def collect_mcp_outputs(harness, keys):
    environment = harness.env | {"SONAR_MCP_DATA_DIR": str(harness.directory / "mcp")}
    with mcp_client.connect_client(
        mcp_client.create_stdio_parameters("sonar", harness.workspace, environment)
    ) as client:
        outputs = {"listQueueIssues": client.call_tool("listQueueIssues")}
        for key in keys:
            outputs[f"getQueueIssue {key}"] = client.call_tool("getQueueIssue", key=key)
            outputs[f"getQueueReport {key}"] = client.call_tool("getQueueReport", key=key, report=7)
    return {output_name: json.dumps(reply) for output_name, reply in outputs.items()}


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    """The harness, the issue keys by path, the outputs by name, the patch of quoted.py, and the fake Jira server."""
    directory = tmp_path_factory.mktemp("secrets")
    (directory / "scanner.py").write_text(SCANNER)
    with FakeJira() as jira, FakeSheets() as sheets:
        harness = CliHarness(
            directory,
            FILES,
            SCAN_COMMAND=shlex.join([sys.executable, "-S", str(directory / "scanner.py")]),
            SETUP_COMMAND='cat "$REPO_PATH/.env" "$REPO_PATH/.env.local" > .env',
            TEST_COMMAND=f"PGPASSWORD='{SECRETS['command']}' sh check.sh",
            ISSUES_PER_BATCH=1,
            DEBUG_MODE="true",
            SHEET_SHOWS_PATCHES="true",
            SHEET_REQUESTS_PER_MINUTE=1000,
            **jira.settings,
            **sheets.create_settings(directory),
        )
        harness.write_files(
            {".env": f"PORT=3000\nSTRIPE_KEY={SECRETS['dotenv']}\n", ".env.local": f"SMTP_PASS={SECRETS['local']}\n"}
        )
        harness.env["DEPLOY_TOKEN"] = SECRETS["environment"]
        harness.set_agent_script(AGENT)
        results = [harness.run_sonar("intake", "--scan"), harness.run_sonar("run", "--all", code=None)]
        keys_by_path = {issue.path: key for key, issue in harness.get_issues().items()}
        outputs = collect_command_outputs(harness, keys_by_path.values()) | collect_review_ui_outputs(harness)
        outputs |= collect_mcp_outputs(harness, [keys_by_path["quoted.py"], keys_by_path["context.py"]])
        results.append(harness.run_sonar("approve", keys_by_path["quoted.py"]))
        patch = harness.run_sonar("diff", keys_by_path["quoted.py"]).stdout
        results.append(harness.run_sonar("apply", keys_by_path["quoted.py"], "--commit"))
        outputs |= {result.args[0]: result.stdout + result.stderr for result in results}
        outputs |= read_files(harness.workspace / "reports") | read_files(harness.workspace / "history")
        outputs |= {
            "prompts": json.dumps(harness.get_agent_requests()),
            "commit message": harness.run_git("log", "-1", "--format=%B"),
            "tickets": repr(jira.tickets),
            "sheet": repr([tab.rows for tab in sheets.tabs]),
        }
        yield harness, keys_by_path, outputs, patch, jira


def test_no_output_contains_a_secret(finished_run):
    assert find_leaks(finished_run[2]) == {}


def test_outputs_contain_the_mask_where_each_secret_would_appear(finished_run):
    harness, keys_by_path, outputs, *_ = finished_run
    assert "PORT=3000\\nSTRIPE_KEY=***\\nSMTP_PASS=***\\n*** ***" in outputs["prompts"].replace("\\n  ", "\\n")
    assert "Possible hardcoded password: '***'" in outputs["commit message"]
    assert "PGPASSWORD='***' sh check.sh" in harness.read_report(keys_by_path["retried.py"], 6)
    assert "Rejected by policy: I saw *** and" in outputs["list"]
    assert "Rejected by policy" not in outputs["sheet"]
    assert "I saw *** and" in outputs["tickets"]
    assert "I saw *** and" in outputs["GET /blocked"]
    assert "Possible hardcoded password: '***'" in outputs["GET /patches"]
    assert any(
        output_name.endswith("_transcript.jsonl") and "I saw" in output for output_name, output in outputs.items()
    )


def test_a_hard_coded_secret_is_fixed_and_its_patch_is_byte_exact(finished_run):
    harness, keys_by_path, _, patch, _ = finished_run
    assert harness.get_states()[keys_by_path["unnamed.py"]] == State.DONE
    assert f'-PASSWORD = "{SECRETS["message"]}"\n+PASSWORD = input()\n' in patch
    assert harness.run_git("show", "HEAD:quoted.py") == "PASSWORD = input()\n"


def test_patch_with_a_secret_in_its_context_is_withheld_and_a_clean_patch_is_attached(finished_run):
    harness, keys_by_path, outputs, _, jira = finished_run
    issues = harness.get_issues()
    [note] = jira.tickets[issues[keys_by_path["context.py"]].ticket].files.values()
    assert b"sonar diff" in note
    assert "@@" not in outputs[f"getQueueIssue {keys_by_path['context.py']}"]
    expected_patch = harness.run_sonar("diff", keys_by_path["retried.py"]).stdout.encode()
    assert jira.tickets[issues[keys_by_path["retried.py"]].ticket].patches == [expected_patch]


@pytest.fixture
def unredacted_harness(create_harness):
    """A harness with the first release's unredacted store. Only the patch has the flagged line.

    TEST_COMMAND differs from the stored test command.
    """
    harness = create_harness({"a.py": "import os\n"})
    workspace = harness.open_workspace()
    flagged_line = f'login("{SECRETS["line"]}")'
    quotation = f"{'long ' * 30}{SECRETS['message']} {SECRETS['line']} " * 4
    issues = [
        create_issue("a", "a.py", rule="python:S6437", line_hash=hash_line(flagged_line.encode())),
        create_issue("b", "b.py", rule="B105", message=f"{'x' * 66} hardcoded password: '{SECRETS['message']}'"),
    ]
    suite = SuiteEvidence(command=f"pytest --password='{SECRETS['command']}'", per_test=True, log=quotation)
    seeding.add_done_batch(
        workspace,
        *issues,
        patch=seeding.build_patch("a.py", f"{flagged_line}\n", "login(read_password())\n"),
        evidence=seeding.build_evidence(issues, summary=quotation, suite=suite),
        analysis={"cause": quotation, "risks": quotation},
        error=LoggedError("review_fix", quotation, (quotation,)),
    )
    seeding.import_issues(workspace, [create_issue("c", "c.py")])
    with workspace.database.begin_transaction() as connection:
        seeding.block_or_decline_issues(connection, [create_issue("c", "c.py")], State.BLOCKED, quotation)
    return harness


def test_text_that_was_stored_unredacted_is_masked_on_output(unredacted_harness):
    outputs = collect_command_outputs(unredacted_harness, "ac") | collect_review_ui_outputs(unredacted_harness)
    outputs |= read_files(unredacted_harness.workspace / "reports") | collect_mcp_outputs(unredacted_harness, "a")
    assert find_leaks(outputs) == {}
    assert "read_password" in outputs["dashboard file"]


def test_diff_masks_a_secret_on_a_terminal(unredacted_harness):
    primary_fd, secondary_fd = pty.openpty()
    with (
        os.fdopen(primary_fd, "rb", buffering=0) as terminal,
        unredacted_harness.start_sonar("diff", "a", stdout=secondary_fd) as process,
    ):
        process.communicate()
        os.close(secondary_fd)
        output = terminal.read(10_000).decode()
    assert '-login("***")' in output


def test_the_crash_log_is_redacted(create_harness):
    harness = create_harness({"a.py": ""}, TEST_COMMAND=f"pytest --password='{SECRETS['command']}'")
    (harness.directory / "sitecustomize.py").write_text(
        "import orchestrator.store.issue_queries as queries\n"
        "def raise_error(*_):\n"
        "    raise RuntimeError(open('.env').read())\n"
        "queries.read_columns = raise_error\n"
    )
    _, stderr = harness.start_sonar("list", env={"PYTHONPATH": str(harness.directory)}).communicate()
    outputs = {"stderr": stderr.decode(), "log": (harness.directory / "state/sonar/log/crash.log").read_text()}
    assert find_leaks(outputs) == {}
    assert "--password='***'" in outputs["log"]
