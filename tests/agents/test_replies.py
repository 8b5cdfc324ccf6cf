import json
import random

import pytest

from orchestrator.agents import AnalysisReply, Role
from orchestrator.agents.replies import InvalidReplyError, build_reply_schema, parse_reply
from tests.support.agent_harness import create_issue

TWO_ISSUES = [create_issue("K1"), create_issue("K2")]


def parse_analyses(agent_harness, *analysis_entries):
    return parse_reply(
        agent_harness.create_task(Role.ANALYZE, issues=TWO_ISSUES), {"issues": list(analysis_entries)}
    ).issues


def build_analysis(key, **fields):
    return {"key": key, "decision": "fix", **fields}


def test_analyses_are_deduplicated_and_returned_in_request_order(agent_harness):
    analyses = parse_analyses(
        agent_harness,
        build_analysis("K2", files=None, plan=None),
        build_analysis("other"),
        build_analysis("K1"),
        build_analysis("K1"),
    )
    assert [analysis.key for analysis in analyses] == ["K1", "K2"]


@pytest.mark.parametrize(
    ("analysis_entries", "expected_message"),
    [
        ([build_analysis("K1")], "no analysis for K2"),
        (
            [build_analysis("K1"), build_analysis("K2"), {"key": "K2", "decision": "decline"}],
            "both fixes and declines K2",
        ),
        ([build_analysis("K1"), {"key": "K2", "decision": "maybe"}], "issues.1.decision"),
    ],
)
def test_invalid_analysis_is_rejected_with_a_reason(agent_harness, analysis_entries, expected_message):
    with pytest.raises(InvalidReplyError, match=expected_message):
        parse_analyses(agent_harness, *analysis_entries)


def test_analysis_paths_are_normalized_and_limited_to_the_repository(agent_harness, tmp_path):
    (agent_harness.checkout / "outside-link").symlink_to(tmp_path)
    inside_paths = ["./a/../b.py", "src\\c.py", f"{agent_harness.get_worktree_path()}/한글 d.py", "b.py", "app.py"]
    outside_paths = ["../x.py", str(tmp_path / "x.py"), "outside-link/x.py", ".git", "sub/.GIT/config", "", "."]
    first_analysis, _ = parse_analyses(
        agent_harness, build_analysis("K1", files=inside_paths + outside_paths), build_analysis("K2")
    )
    assert first_analysis.files == ["b.py", "src/c.py", "한글 d.py"]


def test_review_keeps_only_requested_keys(agent_harness):
    task = agent_harness.create_task(Role.REVIEW_FIX, issues=TWO_ISSUES)
    failed_review = parse_reply(task, {"verdict": "FAIL", "keys": ["K2", "K9", "K2"]})
    assert failed_review.keys == ["K2"] and failed_review.reason
    assert parse_reply(task, {"verdict": "PASS", "keys": ["K2"]}).keys == []


def test_pass_verdict_with_a_failed_check_becomes_fail(agent_harness):
    checks = [{"name": "side effects", "passed": False, "remark": "None is no longer handled"}]
    review = parse_reply(
        agent_harness.create_task(Role.REVIEW_FIX), {"verdict": "PASS", "reason": "Fine.", "checks": checks}
    )
    assert (review.verdict, review.reason) == ("FAIL", "side effects: None is no longer handled")


@pytest.mark.parametrize("role", Role)
def test_schemas_are_strict(role):
    def iterate_object_schemas(node):
        assert node.keys() <= {"type", "enum", "items", "properties", "required", "additionalProperties"}
        yield from [node] if node["type"] == "object" else []
        for child in [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]:
            yield from iterate_object_schemas(child)

    schemas = list(iterate_object_schemas(build_reply_schema(role)))
    assert schemas
    assert all(schema["required"] == list(schema["properties"]) for schema in schemas)
    assert all(schema["additionalProperties"] is False for schema in schemas)


EDGE_CASE_VALUES = [
    None,
    True,
    -1,
    1e308,
    "",
    "K1",
    "PASS",
    "FAIL",
    "fix",
    "\0",
    "\ud800",
    "../x",
    "a" * 9000,
    [],
    {},
    [[[[[]]]]],
]


def generate_malformed_value(schema_node, rng):
    if rng.random() < 0.07:
        return rng.choice(EDGE_CASE_VALUES)
    if schema_node["type"] == "object":
        return {
            name: generate_malformed_value(child, rng)
            for name, child in schema_node["properties"].items()
            if rng.random() < 0.95
        }
    if schema_node["type"] == "array":
        return [generate_malformed_value(schema_node["items"], rng) for _ in range(rng.randrange(3))]
    if schema_node["type"] == "boolean":
        return rng.random() < 0.5
    return rng.choice(
        schema_node.get("enum") or ["K1"] * 6 + [value for value in EDGE_CASE_VALUES if isinstance(value, str)]
    )


@pytest.mark.parametrize("role", Role)
def test_malformed_reply_is_rejected_or_safe_to_store(agent_harness, role):
    rng, task, accepted_count = random.Random(7), agent_harness.create_task(role), 0
    for _ in range(1000):
        try:
            reply = parse_reply(task, generate_malformed_value(build_reply_schema(role), rng))
        except InvalidReplyError as error:
            str(error).encode()
            continue
        accepted_count += 1
        assert b"\\u0000" not in json.dumps(reply.model_dump(), ensure_ascii=False).encode()
        if isinstance(reply, AnalysisReply):
            [analysis] = reply.issues
            assert not any(path.startswith("/") or ".." in path.split("/") for path in analysis.files)
    assert 50 < accepted_count < 1000


def test_verdict_and_decision_are_case_insensitive(agent_harness):
    assert parse_reply(agent_harness.create_task(Role.REVIEW_FIX), {"verdict": "Pass "}).verdict == "PASS"
    analyses = parse_analyses(
        agent_harness, build_analysis("K1", decision="FIX"), build_analysis("K2", decision="Decline")
    )
    assert [analysis.decision for analysis in analyses] == ["fix", "decline"]
