import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import get_workspace
from orchestrator.cli.output import print_message, print_table, print_warning
from orchestrator.cloud_regions import find_region
from orchestrator.errors import UsageError
lazy from orchestrator.onboarding.build_files import is_well_formed
lazy from orchestrator.onboarding.init import SettingsProposal


def run_command(
    context: typer.Context,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The checkout, if the workspace is not inside it.")
    ] = None,
    rescan: Annotated[
        bool, typer.Option(help="Re-scan in a scratch SonarQube project instead of locally, as Cloud requires.")
    ] = False,
) -> None:
    """Write .env from the settings detected in the repository. Existing settings are never changed.

    Examples: `sonar init`, `sonar init --repo ~/code/shop`
    """
    proposal = SettingsProposal(get_workspace(context), repo and repo.expanduser())
    if sys.stdin.isatty() and sys.stdout.isatty():
        _prompt_for_server(proposal)
    proposal.propose_scan_command()
    if rescan and (rescan_key := proposal.rescan_key):
        proposal.propose_setting("RESCAN_PROJECT_KEY", rescan_key, "user input")
    elif rescan and not proposal.get_value("RESCAN_PROJECT_KEY"):
        raise UsageError("--rescan needs a server and one project. Set SONARQUBE_URL and SONARQUBE_PROJECT_KEY.")
    entries = proposal.write_env_file()
    if entries:
        rows = ((entry.name, entry.source or "already set, and kept", entry.display_value) for entry in entries)
        print_table(("SETTING", "FROM", "VALUE"), rows)
    if any(entry.source for entry in entries):
        print_message(f"Added to {proposal.env_path}.\n")
    elif proposal.env_path.exists():
        print_message(f"Nothing to add to {proposal.env_path}.\n")
    else:
        print_message(
            f"No settings were detected, so no file was written. Add settings manually to {proposal.env_path}.\n"
        )
    _print_next_steps(proposal)


def _prompt_for_server(proposal: SettingsProposal) -> None:
    detected_server = proposal.unconfirmed_server
    if detected_server and typer.confirm(
        f"{detected_server.source} names {detected_server.value}. Is your SONARQUBE_TOKEN for that server?"
    ):
        proposal.propose_setting("SONARQUBE_URL", detected_server.value, detected_server.source)
    _prompt_for_setting(proposal, "SONARQUBE_URL", "SonarQube's URL, such as https://sonar.example.com")
    if server_url := proposal.get_value("SONARQUBE_URL"):
        _prompt_for_setting(proposal, "SONARQUBE_PROJECT_KEY", "The project key on that server")
        if not proposal.is_env_file_tracked:
            _prompt_for_setting(proposal, "SONARQUBE_TOKEN", f"A user token for {server_url}", hide_input=True)


def _prompt_for_setting(
    proposal: SettingsProposal, setting_name: str, prompt_text: str, *, hide_input: bool = False
) -> None:
    while not proposal.get_value(setting_name):
        entered_value = typer.prompt(
            f"{prompt_text} (Enter skips)", "", show_default=False, hide_input=hide_input
        ).strip()
        if not entered_value:
            return
        if is_well_formed(setting_name, entered_value):
            proposal.propose_setting(setting_name, entered_value, "you")
        else:
            print_warning(f"Invalid value for {setting_name}.")


def _print_next_steps(proposal: SettingsProposal) -> None:
    settings = proposal.settings
    if proposal.test_command:
        print_message(
            f"Tests: {proposal.test_command}{'' if settings.test_command else ' (detected; TEST_COMMAND overrides it)'}"
        )
    elif proposal.has_checkout:
        print_message(
            "No test suite was found. Set TEST_COMMAND to the command that tests, or at least builds, the project."
        )
    if settings.format_command:
        print_message(f"Formatter: {settings.format_command}")
    elif formatter_names := proposal.detect_formatter_names():
        print_message(f"Formatter: {', '.join(formatter_names)} (detected; FORMAT_COMMAND overrides it)")
    if not settings.agent_cli:
        print_message(
            "No agent was found, so only fixers will run. Install Claude Code or Codex, or set AGENT_COMMAND."
        )
    if (detected_server := proposal.unconfirmed_server) and "SONARQUBE_URL" not in settings.values:
        print_message(
            f"{detected_server.source} names the server {detected_server.value}. "
            "It was not written, since your SONARQUBE_TOKEN would be sent there. "
            f"If the token is for that server, set SONARQUBE_URL={detected_server.value}"
        )
    elif not settings.sonarqube_url:
        print_message(_describe_source_without_server(proposal))
    else:
        if not settings.sonarqube_project_key:
            print_message("Set SONARQUBE_PROJECT_KEY to the key on the project's page.")
        if find_region(settings.sonarqube_url) and not settings.rescan_project_key:
            print_message("On SonarQube Cloud, fixes are re-scanned only in a scratch project: `sonar init --rescan`.")
        if not settings.sonarqube_token:
            location = (
                "and SONARQUBE_URL in the environment, since git tracks .env"
                if proposal.is_env_file_tracked
                else "in .env"
            )
            print_message(
                f"Set SONARQUBE_TOKEN {location}: a user token from My Account > Security at {settings.sonarqube_url}."
            )
    has_server = settings.sonarqube_url or proposal.unconfirmed_server
    print_message(f"Next: `sonar doctor`, then `sonar intake{'' if has_server else ' --scan'}`.")


def _describe_source_without_server(proposal: SettingsProposal) -> str:
    settings = proposal.settings
    if settings.scan_command or proposal.is_python_project:
        scanner = "SCAN_COMMAND" if settings.scan_command else "ruff"
        return (
            f"No server is configured, so issues come from {scanner}. Set SONARQUBE_URL to import them from SonarQube."
        )
    return (
        "No issue source is configured. Set SONARQUBE_URL, or SCAN_COMMAND to a command that prints SARIF. "
        "With PMD on PATH or ESLint configured, `sonar init` sets SCAN_COMMAND."
    )
