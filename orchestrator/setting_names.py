"""The names of all settings, for detecting a misspelled name without importing the section that declares it."""

from collections.abc import Collection

_MCP_GROUPS = "COVERAGE DUPLICATION HOTSPOT IMPACT ISSUE MEASURE PROJECT QUEUE RULE SOURCE"
_NAMES = """
    AGENT_CLI AGENT_COMMAND AGENT_MODEL AGENT_SANDBOX AGENT_TIMEOUT ANALYST_MODEL DEVELOPER_MODEL REVIEWER_MODEL
    CODEX_CACHED_PRICE CODEX_INPUT_PRICE CODEX_OUTPUT_PRICE CODING_RULES_PATH DEBUG_MODE
    FIXER_COMMAND FIXER_RULES FIXER_RULES_PATH BUILTIN_FIXERS RUFF_FIXER SANDBOX_ALLOW
    ASSIGNEE_NAME TEAM_MEMBERS ISSUES_PER_BATCH MAX_CONCURRENT_AGENTS MAX_RUN_COST_USD PATCHES_PER_TRAIN
    EXCLUDE_RULES REPO_BRANCH REPO_PATH REPO_URL
    FORMAT_COMMAND QUICK_CHECK_COMMAND SETUP_COMMAND TEST_COMMAND TEST_REPORTS TEST_TIMEOUT VENV_PATH
    LOCAL_RESCAN RESCAN_PROJECT_KEY SCAN_COMMAND SCANNER_ARGS
    GOOGLE_CREDENTIALS SHEET_REQUESTS_PER_MINUTE SHEET_SHOWS_PATCHES SONAR_QUEUE_URL SPREADSHEET_ID
    IDE_BACKEND INTELLIJ_ALLOW_REMOTE INTELLIJ_HOST INTELLIJ_MCP_URL INTELLIJ_PORT
    JIRA_APPROVED_STATUS JIRA_DONE_STATUS JIRA_ENABLED JIRA_FIELDS JIRA_ID JIRA_ISSUE_TYPE JIRA_PASSWORD
    JIRA_PROJECT_KEY JIRA_REJECTED_STATUS JIRA_REVIEW_STATUS JIRA_SETTLE_SECONDS JIRA_SITE_URL JIRA_TIMEOUT
    JIRA_TOKEN JIRA_URL
    SONARQUBE_BRANCH SONARQUBE_ORGANIZATION SONARQUBE_PROJECT_KEY SONARQUBE_TOKEN SONARQUBE_URL
    SONARQUBE_CLI_ORG SONARQUBE_CLI_SERVER SONARQUBE_CLI_TOKEN
    SONAR_DEFAULT_BRANCH SONAR_DEFAULT_PROJECT_KEY SONAR_MCP_DATA_DIR SONAR_MCP_TOKEN
    SONAR_MCP_PAGINATION_DEFAULT_LIMIT SONAR_MCP_PAGINATION_DEFAULT_OFFSET SONAR_MCP_PAGINATION_MAX_LIMIT
"""
SETTING_NAMES = frozenset([*_NAMES.split(), *(f"SONAR_MCP_TOOLS_{group}" for group in _MCP_GROUPS.split())])

# A name at edit distance 1 from a shorter setting is often an application's variable, such as REPO_URI or ENV_PATH.
_MIN_NAME_LENGTH = 10


def find_intended_name(variable_name: str, defined_names: Collection[str]) -> str | None:
    """Return the setting that `variable_name` is a misspelling of. Settings in `defined_names` are skipped."""
    if variable_name in SETTING_NAMES:
        return None
    candidate_names = (setting_name for setting_name in sorted(SETTING_NAMES) if setting_name not in defined_names)
    return next(
        (setting_name for setting_name in candidate_names if _is_misspelling(variable_name, setting_name)), None
    )


def _is_misspelling(actual_name: str, setting_name: str) -> bool:
    """Whether `actual_name` differs from `setting_name` only by separators, a missing unit or a one-character edit."""
    actual_name, expected_name = (
        raw_name.replace("_", "").replace("-", "").replace(".", "") for raw_name in (actual_name, setting_name)
    )
    if actual_name in (expected_name, expected_name.removesuffix("USD")):
        return True
    if len(setting_name) < _MIN_NAME_LENGTH or abs(len(actual_name) - len(expected_name)) > 1:
        return False
    while actual_name and actual_name[:1] == expected_name[:1]:
        actual_name, expected_name = actual_name[1:], expected_name[1:]
    is_transposed = actual_name[:2] == expected_name[:2][::-1] and actual_name[2:] == expected_name[2:]
    return is_transposed or actual_name[1:] in (expected_name, expected_name[1:]) or actual_name == expected_name[1:]
