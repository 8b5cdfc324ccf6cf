"""Fails when a module writes output without the redaction step."""

import ast
import re
from pathlib import Path

import orchestrator

_PACKAGE_DIRECTORY = Path(orchestrator.__file__).parent
_OUTPUT_CALL = re.compile(
    r"print|typer\.s?echo|sys\.std(out|err)(\.buffer)?\.write|traceback\.(print|format)_\w+"
    r"|Console|Environment|\w*FileHandler|(logging\.)?StreamHandler"
)
_REDACTING_FUNCTIONS = {"redact", "redact_bytes", "redact_json", "sanitize_text", "escape_markdown"}
_EXEMPT_MODULES = {
    "mcp_servers/transports.py": "prints only its own URL",
    "mcp_servers/sonar/prompts.py": "mcp_servers/catalog.py redacts every reply",
}


def test_every_module_that_prints_logs_or_renders_uses_the_redaction_step():
    bypasses = []
    for path in _PACKAGE_DIRECTORY.rglob("*.py"):
        module_path = path.relative_to(_PACKAGE_DIRECTORY).as_posix()
        if module_path in _EXEMPT_MODULES or "hooks" in path.relative_to(_PACKAGE_DIRECTORY).parts:
            continue
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        identifiers = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
        if identifiers.isdisjoint(_REDACTING_FUNCTIONS):
            calls = (node for node in nodes if isinstance(node, ast.Call))
            bypasses += [
                f"{module_path}:{call.lineno}" for call in calls if _OUTPUT_CALL.fullmatch(ast.unparse(call.func))
            ]
    assert not bypasses, "Print through cli/output.py, or call orchestrator.redaction.redact."
