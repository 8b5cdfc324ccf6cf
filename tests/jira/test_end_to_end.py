"""End-to-end tests of Jira mode through the command line, with a scripted agent."""

import threading

import pytest

from tests.support.harness import create_issue, generate_module
from tests.support.jira import FakeJira, JiraErrorResponse, create_screen_field

FILES = {"a.py": generate_module(1), "b.py": generate_module(1)}


@pytest.fixture
def jira():
    with FakeJira() as server:
        yield server


@pytest.fixture
def harness(create_harness, jira):
    harness = create_harness(FILES, **jira.settings)
    harness.add_issues(create_issue("a1", "a.py"), create_issue("b1", "b.py"))
    return harness


def get_ticket_keys(harness):
    return {issue.ticket for issue in harness.get_issues().values()}


def test_ticket_is_reused_after_a_split_a_rejection_and_a_retry_until_the_merge(harness, jira):
    harness.set_agent_script("""
        def review_fix(request):
            if len(get_keys(request)) > 1:
                return {"verdict": "FAIL", "reason": "Too much at once.", "suggestions": ["Less."]}
            return default_agent.review_fix(request)
    """)
    harness.run_sonar("run", "--all")
    (ticket,) = jira.tickets.values()
    assert sorted(ticket.patches) == sorted(harness.run_sonar("diff", key).stdout.encode() for key in ("a1", "b1"))
    assert "FIX-1" in harness.read_report("a1", 3)
    assert not any(jira.token.encode() in content for content in ticket.files.values())

    harness.run_sonar("approve", "a1")
    harness.run_sonar("reject", "b1", "--reason", "Not like that.")
    harness.run_sonar("retry", "b1")
    harness.set_agent_script(
        "def develop(request): edit_line(request['issues'][0], 'smell', 'fresh'); return {'summary': ''}"
    )
    harness.run_sonar("run")
    assert (len(ticket.patches), harness.get_states()) == (3, {"a1": "APPROVED", "b1": "DONE"})

    jira.transition_ticket("FIX-1", "Approved", actor="Approver", comment=f"approve {ticket.patch_names[-1]}")
    harness.run_sonar("sync")
    assert "Approver (jira)" in harness.read_report("b1", 8)

    harness.run_sonar("apply", "FIX-1", "--commit")
    harness.run_sonar("sync")
    assert set(harness.get_states().values()) == {"MERGED"}
    assert (get_ticket_keys(harness), list(jira.tickets), ticket.status) == ({"FIX-1"}, ["FIX-1"], "Done")


def test_run_killed_during_a_create_request_resumes_with_the_same_ticket(harness, jira):
    kill_event = threading.Event()

    def kill_run(method, path):
        if (method, path) == ("POST", "issue") and not kill_event.is_set():
            kill_event.set()
            process.kill()
            process.wait()

    jira.after_request = kill_run
    process = harness.start_sonar("run", "--all")
    process.communicate()
    assert kill_event.is_set() and get_ticket_keys(harness) == {None}

    harness.run_sonar("run")
    assert (get_ticket_keys(harness), list(jira.tickets)) == ({"FIX-1"}, ["FIX-1"])
    assert set(harness.get_states().values()) == {"DONE"}
    assert len(harness.get_agent_requests("analyze")) == len(harness.get_agent_requests("review_analysis")) == 1


def test_missing_field_stops_the_run_before_any_agent_starts(harness, jira):
    jira.screen["customfield_7"] = create_screen_field("Team", required=True)

    assert "JIRA_FIELDS" in harness.run_sonar("run", "--all", code=2).stderr
    assert harness.get_agent_requests() == []


def test_run_resumes_without_repeated_work_after_the_token_expires(harness, jira):
    def reject_search_request(method, path):
        if path.startswith("search"):
            raise JiraErrorResponse(401)

    jira.before_request = reject_search_request
    assert "token may have expired" in harness.run_sonar("run", "--all", code=1).stderr
    jira.before_request = lambda *_: None
    harness.run_sonar("run")

    assert set(harness.get_states().values()) == {"DONE"}
    assert len(harness.get_agent_requests("analyze")) == len(jira.tickets) == 1


@pytest.mark.parametrize(("options", "env"), [(["--no-jira"], {}), ([], {"JIRA_ENABLED": "false"})])
def test_report_mode_sends_no_request(harness, jira, options, env):
    harness.run_sonar("run", "--all", *options, env=env)
    harness.run_sonar("approve", "--all", env=env)
    harness.run_sonar("sync", *options, env=env)

    assert (jira.requests, get_ticket_keys(harness)) == ([], {None})
    assert (harness.workspace / "reports/a1/03_jira_report.md").exists()
