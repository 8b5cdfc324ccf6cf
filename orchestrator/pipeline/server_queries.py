"""The SonarQube queries of a run: rule descriptions, and whether merged issues are still reported."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from orchestrator.domain.issues import SONARQUBE_SOURCE, Issue, ReasonCode, Rule, State
from orchestrator.errors import ServiceUnavailableError
from orchestrator.pipeline.run_store import RunStore
from orchestrator.settings import Settings
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import IssueFilter
lazy from orchestrator.sonarqube.client import SonarQube, SonarQubeRequestError, get_server_branch, map_in_parallel

_MAX_KEYS_PER_REQUEST = 100


def load_rules(
    store: RunStore, settings: Settings, issues: Sequence[Issue], print_message: Callable[[str], None]
) -> dict[str, Rule]:
    """Return the rules of `issues` by key. Rules without a stored description are fetched and stored."""
    rules = store.get_rules({issue.rule for issue in issues})
    contexts_by_rule = {issue.rule: issue.rule_context for issue in issues if issue.source == SONARQUBE_SOURCE}
    # The server omits descriptions for an anonymous caller, so an empty description is requested again.
    missing_keys = [key for key in contexts_by_rule if key not in rules or not rules[key].text]
    if not (missing_keys and settings.sonarqube_url):
        return rules

    def fetch_rule(rule_key: str) -> Rule | None:
        try:
            return server.get_rule(rule_key, contexts_by_rule[rule_key])
        except SonarQubeRequestError as error:
            if error.status != 404:
                raise
            return None

    try:
        with SonarQube.from_settings(settings) as server:
            fetched_rules = [rule for rule in map_in_parallel(fetch_rule, missing_keys) if rule]
    except (ServiceUnavailableError, SonarQubeRequestError) as error:  # An agent can work from `Issue.message` alone.
        print_message(f"Continuing without rule descriptions. {error}")
        return rules
    store.save_rules(fetched_rules)
    return rules | {rule.key: rule for rule in fetched_rules}


def flag_still_reported_issues(
    store: RunStore, settings: Settings, project_name: str, base_committed_at: datetime
) -> list[Issue]:
    """Flag and return the MERGED issues of `project_name` that the server reports after it has analyzed the merge."""
    merged_issues = store.find_issues(IssueFilter(projects=[project_name], states=[State.MERGED]))
    merged_issues = [issue for issue in merged_issues if issue.source == SONARQUBE_SOURCE]
    if not merged_issues or not settings.sonarqube_url:
        return []
    with SonarQube.from_settings(settings) as server:
        project = server.get_project(settings.sonarqube_project_key or project_name, get_server_branch(settings))
        keys = [
            issue.key for issue in merged_issues if _is_merge_analyzed(issue, project.analysed_at, base_committed_at)
        ]

        def fetch_open_keys(key_chunk: Sequence[str]) -> list[str]:
            reply = server.get(
                "issues/search", issues=",".join(key_chunk), resolved=False, ps=len(key_chunk), **project.ref_params
            )
            return [issue["key"] for issue in reply.get("issues", [])]

        replies = map_in_parallel(fetch_open_keys, list(split_into_chunks(keys, _MAX_KEYS_PER_REQUEST)))
    open_keys = {key for reply in replies for key in reply}
    reported_issues = [issue for issue in merged_issues if issue.key in open_keys]
    resolved_issues = [
        issue
        for issue in merged_issues
        if issue.reason_code is ReasonCode.STILL_REPORTED and issue.key not in open_keys
    ]
    store.save_still_reported_flags(reported_issues, resolved_issues)
    return reported_issues


def _is_merge_analyzed(issue: Issue, analyzed_at: str | None, base_committed_at: datetime) -> bool:
    """Return whether `analyzed_at` follows the merge, whose upper bounds are `issue.updated_at` and the base commit."""
    latest_merge_time = min(issue.updated_at or base_committed_at, base_committed_at)
    return (
        not analyzed_at or datetime.fromisoformat(analyzed_at).astimezone(UTC).replace(tzinfo=None) >= latest_merge_time
    )
