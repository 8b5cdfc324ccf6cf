"""Behaviour that depends on the SonarQube release or on the form of its URL."""

import pytest

from orchestrator.domain.issues import Rule
from orchestrator.mcp_servers.environment import read_settings
from orchestrator.store import rules
from tests.support.harness import create_issue, generate_module
from tests.support.sonarqube_reads import FakeSonarQubeWithReadApi, add_sample_project


@pytest.mark.parametrize("server_version", ["9.9.8", "10.1.0", "10.2.0", "26.10.0", "2026.6.0", "cloud"])
def test_hotspots_are_listed_on_every_release(start_server, server_version):
    with FakeSonarQubeWithReadApi(
        **{"cloud": True} if server_version == "cloud" else {"version": server_version}
    ) as server:
        client = start_server("sonar", server.get_settings(add_sample_project(server)))
        assert client.call_tool("listHotspots")["total"] == 2


def test_get_rule_does_not_cache_a_withheld_description(start_server):
    with FakeSonarQubeWithReadApi(version="2026.2.0", token=None) as server:
        client = start_server("sonar", server.get_settings(add_sample_project(server)))
        assert "It can be guessed" not in str(client.call_tool("getRule", ruleKey="python:S2245"))
        server.version = "2026.1.0"
        assert "It can be guessed" in str(client.call_tool("getRule", ruleKey="python:S2245"))


def test_a_run_requests_a_rule_that_is_stored_without_its_description(create_harness):
    with FakeSonarQubeWithReadApi() as server:
        server.add_rule("python:S2245", "Weak generator", "<p>It can be guessed.</p>")
        harness = create_harness({"a.py": generate_module(1)}, SCAN_COMMAND=None, **server.get_settings())
        harness.add_issues(create_issue("k1", "a.py", rule="python:S2245", source="sonarqube"))
        with harness.open_workspace().database.begin_transaction() as connection:
            rules.save_rules(connection, [Rule("python:S2245", "Weak generator", "")])
        harness.run_sonar("run", "--all", code=None)
    assert "It can be guessed" in str(harness.get_agent_requests()[0])


@pytest.mark.parametrize(
    ("url", "expected_scheme"),
    [("localhost:9000", "http"), ("127.0.0.1", "http"), ("sonar.example.test", "https"), ("localhost.test", "https")],
)
def test_a_url_without_a_scheme_uses_plain_http_only_on_loopback(tmp_path, monkeypatch, url, expected_scheme):
    monkeypatch.delenv("SONARQUBE_URL", raising=False)
    monkeypatch.setenv("SONAR_URL", url)
    assert read_settings(tmp_path).sonarqube_url == f"{expected_scheme}://{url}"
