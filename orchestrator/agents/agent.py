"""Runs one task with the configured agent, and converts every outcome to an `AgentResult`."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from orchestrator.agents.adapter import AdapterResult, AgentAdapter, AgentRequest
from orchestrator.agents.claude import ClaudeAdapter
from orchestrator.agents.codex import CodexAdapter, CodexPrices
from orchestrator.agents.command import CommandAdapter
from orchestrator.agents.detection import NPM_PACKAGES, get_agent_name
from orchestrator.agents.instructions import read_coding_rules
from orchestrator.agents.prompts import build_prompt
from orchestrator.agents.replies import InvalidReplyError, parse_reply, sanitize_text
from orchestrator.agents.tasks import AgentResult, Role, Task
from orchestrator.errors import RunInterruptedError, SonarError, UsageError
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Section, Settings


class ModelSettings(Section):
    agent_model: str | None = None
    analyst_model: str | None = None
    developer_model: str | None = None
    reviewer_model: str | None = None

    def get_model(self, role: Role) -> str | None:
        if role is Role.ANALYZE:
            return self.analyst_model or self.agent_model
        return (self.developer_model if role.may_edit else self.reviewer_model) or self.agent_model


class Agent:
    """Runs tasks through an adapter. It is thread-safe, because each task has its own process and context."""

    def __init__(self, adapter: AgentAdapter, settings: Settings, sandbox: Sandbox) -> None:
        self.name = adapter.name
        self.has_shell = adapter.has_shell
        self._adapter = adapter
        self._sandbox = sandbox
        self._timeout_seconds = settings.agent_timeout
        self._model_settings = settings.load_section(ModelSettings)
        self._coding_rules = read_coding_rules(settings)

    def run_task(self, task: Task) -> AgentResult:
        model = self._model_settings.get_model(task.role)
        with tempfile.TemporaryDirectory(prefix="sonar-agent-", ignore_cleanup_errors=True) as directory_name:
            temp_directory = Path(directory_name)
            prompt = build_prompt(task, temp_directory, has_shell=self.has_shell, coding_rules=self._coding_rules)
            request = AgentRequest(
                task=task,
                prompt=prompt,
                model=model,
                timeout_seconds=self._timeout_seconds,
                temp_directory=temp_directory,
            )
            try:
                self._sandbox.require_agent_confinement()
                adapter_result = self._adapter.run_request(request)
            except RunInterruptedError:
                raise
            except SonarError as error:
                return AgentResult(fatal_error=error, actor=self.name)
        model = adapter_result.model or model
        process_result = adapter_result.process_result
        result = AgentResult(
            actor=f"{self.name} ({model})" if model else self.name,
            cost_usd=adapter_result.cost_usd,
            is_metered=adapter_result.is_metered,
            duration_seconds=process_result.duration_seconds,
            prompt_bytes=prompt.byte_count,
            transcript=process_result.stdout + process_result.stderr,
        )
        return self._add_reply_or_failure(result, task, adapter_result)

    def _add_reply_or_failure(self, result: AgentResult, task: Task, adapter_result: AdapterResult) -> AgentResult:
        if isinstance(adapter_result.failure, SonarError):
            return replace(result, fatal_error=adapter_result.failure)
        if adapter_result.process_result.timed_out:
            return replace(result, failure=f"The agent timed out after {self._timeout_seconds:g} s (AGENT_TIMEOUT).")
        if adapter_result.failure:
            return replace(result, failure=sanitize_text(adapter_result.failure).strip())
        if adapter_result.raw_reply is None:
            return replace(result, failure="The agent returned no JSON reply. Return one object matching the schema.")
        try:
            return replace(result, reply=parse_reply(task, adapter_result.raw_reply))
        except InvalidReplyError as error:
            return replace(result, failure=str(error))


def create_agent(settings: Settings, sandbox: Sandbox) -> Agent | None:
    agent_name = get_agent_name(settings)
    return None if agent_name == "none" else Agent(_create_adapter(agent_name, settings, sandbox), settings, sandbox)


def _create_adapter(agent_name: str, settings: Settings, sandbox: Sandbox) -> AgentAdapter:
    if agent_name == "command":
        if not settings.agent_command:
            raise UsageError("AGENT_CLI is command, but AGENT_COMMAND is empty. Set it to the command to run.")
        return CommandAdapter(settings.agent_command, sandbox)
    executable = shutil.which(agent_name)
    if executable is None:
        raise UsageError(
            f"AGENT_CLI is {agent_name}, which is not on PATH. "
            f"Install it (npm install -g {NPM_PACKAGES[agent_name]}), or set AGENT_CLI=none to use only fixers."
        )
    executable = str(Path(executable).absolute())
    if agent_name == "claude":
        return ClaudeAdapter(executable, sandbox)
    return CodexAdapter(executable, sandbox, settings.load_section(CodexPrices))
