"""Runs the bundled ruff with the project's scan options, and converts its findings to character offsets."""

import argparse
import json
import re
import shlex
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

lazy from ruff import find_ruff_bin  # type: ignore[import-untyped]

from orchestrator import process
from orchestrator.agents.fixers.edits import Edit
from orchestrator.agents.fixers.rewrite import Diagnostic
from orchestrator.checks.scanners.python_version import build_target_version_options
from orchestrator.errors import SonarError

_CHECK_ARGUMENTS = ("check", "--no-cache", "--no-fix", "--no-fix-only", "--exit-zero", "--output-format=json")
_ALWAYS_SELECTED_RULES = ("F401", "F821")  # a fix must never leave an unused import or an undefined name
_SELECTION_OPTIONS = ("--select", "--extend-select", "--ignore", "--per-file-ignores")
_CONFIGURATION_OPTIONS = ("--config", "--line-length", "--target-version")
_CONFIGURATION_FLAGS = ("--isolated", "--preview")
_MAX_FILES_PER_PROCESS = 500
_MAX_REFORMATTED_LINES = 5


class RuffRunner:
    def __init__(self, project_directory: Path, scan_command: str | None, rule_codes: Collection[str]) -> None:
        self._project_directory = project_directory
        scan_options = _parse_scan_options(scan_command or "")
        self._configuration_options = [option for option in scan_options if not option.startswith(_SELECTION_OPTIONS)]
        self._configuration_options += build_target_version_options(
            project_directory, self._configuration_options, use_classifiers=not scan_options
        )
        self._selection_options = [option for option in scan_options if option.startswith(_SELECTION_OPTIONS)]
        self._selection_options.append(f"--extend-select={','.join(sorted({*rule_codes, *_ALWAYS_SELECTED_RULES}))}")

    def check_files(self, sources_by_path: Mapping[Path, str]) -> dict[Path, list[Diagnostic]]:
        """Return the diagnostics by path. `sources_by_path` must match the content of the files on disk."""
        findings_by_path: dict[Path, list[dict[str, Any]]] = {path: [] for path in sources_by_path}
        for paths in batched(map(str, sources_by_path), _MAX_FILES_PER_PROCESS, strict=False):
            for finding in json.loads(self._run_check(paths)):
                findings_by_path[Path(finding["filename"])].append(finding)
        return {path: _parse_diagnostics(findings_by_path[path], source) for path, source in sources_by_path.items()}

    def create_fallback_edits(
        self, path: Path, source: str, diagnostic: Diagnostic, all_diagnostics: Sequence[Diagnostic]
    ) -> tuple[Edit, ...]:
        """Return edits for a `diagnostic` that an earlier fix introduced and that ruff has no fix for."""
        if diagnostic.rule == "E501":
            return self._wrap_line(path, source, diagnostic.line)
        if diagnostic.rule == "F401" and path.name == "__init__.py":
            return self._remove_unused_import(source, diagnostic, all_diagnostics)
        return ()

    def _run_check(self, paths: Sequence[str]) -> bytes:
        arguments = [*_CHECK_ARGUMENTS, "--no-force-exclude", *paths]
        try:
            return _run_ruff(
                [*arguments, *self._configuration_options, *self._selection_options], self._project_directory
            )
        except SonarError:
            # The project's configuration may require a different ruff version.
            self._configuration_options = [
                "--isolated",
                *build_target_version_options(self._project_directory, ["--isolated"]),
            ]
            self._selection_options = self._selection_options[-1:]
            return _run_ruff(
                [*arguments, *self._configuration_options, *self._selection_options], self._project_directory
            )

    def _wrap_line(self, path: Path, source: str, line_number: int) -> tuple[Edit, ...]:
        options = ["--config=format.quote-style='preserve'", f"--range={line_number}-{line_number + 1}"]
        arguments = ["format", "--no-cache", *self._configuration_options, *options, f"--stdin-filename={path}"]
        try:
            formatted_source = _run_ruff(arguments, self._project_directory, source).decode()
        except SonarError:
            return ()
        start_offset = _get_common_prefix_length(source, formatted_source)
        suffix_length = _get_common_prefix_length(source[start_offset:][::-1], formatted_source[start_offset:][::-1])
        edit = Edit(
            start_offset,
            len(source) - suffix_length,
            formatted_source[start_offset : len(formatted_source) - suffix_length],
        )
        # If the file uses a different indentation style, the formatter rewrites the whole block.
        is_reindented = not source[source.rfind("\n", 0, start_offset) + 1 : start_offset].strip()
        is_too_large = is_reindented or source.count("\n", edit.start, edit.end) >= _MAX_REFORMATTED_LINES
        return () if formatted_source == source or is_too_large else (edit,)

    def _remove_unused_import(
        self, source: str, diagnostic: Diagnostic, all_diagnostics: Sequence[Diagnostic]
    ) -> tuple[Edit, ...]:
        """Remove the standard library import that `diagnostic` flags. In `__init__.py`, ruff assumes a re-export."""
        arguments = [*_CHECK_ARGUMENTS, "--isolated", "--select=F401", "--stdin-filename=module.py"]
        unused_imports = _parse_diagnostics(json.loads(_run_ruff(arguments, self._project_directory, source)), source)
        edits = next(
            (unused_import.edits for unused_import in unused_imports if unused_import.offset == diagnostic.offset), ()
        )
        fixable_offsets = {
            other_diagnostic.offset
            for other_diagnostic in all_diagnostics
            if other_diagnostic.key and other_diagnostic.rule == "F401"
        }
        is_safe = all(
            unused_import.offset in fixable_offsets
            and re.split("[`.]", unused_import.message)[1] in sys.stdlib_module_names
            for unused_import in unused_imports
            if unused_import.edits == edits
        )
        return edits if is_safe else ()


@cache
def load_rule_codes() -> dict[str, str]:
    """Map both the code and the name of each ruff rule to its code."""
    return {identifier: rule["code"] for rule in _load_active_rules() for identifier in (rule["code"], rule["name"])}


@cache
def load_fixable_rule_codes() -> frozenset[str]:
    return frozenset(rule["code"] for rule in _load_active_rules() if rule["fix_availability"] != "None")


@cache
def _load_active_rules() -> list[dict[str, Any]]:
    rules = json.loads(_run_ruff(["rule", "--all", "--output-format=json"]))
    return [rule for rule in rules if rule["code"] and "Removed" not in rule.get("status", ())]


def _run_ruff(arguments: Sequence[str], cwd: Path | None = None, stdin: str = "") -> bytes:
    """Run ruff with `arguments` and return its stdout. Ruff executes no project code, so it needs no sandbox."""
    result = process.run_process([find_ruff_bin(), *arguments], cwd=cwd, env={}, stdin=stdin.encode())
    if result.exit_code:
        raise SonarError(f"Ruff failed: {result.get_output_tail(600)}\nSet RUFF_FIXER=false to run without it.")
    return result.stdout


def _parse_diagnostics(findings: Sequence[dict[str, Any]], source: str) -> list[Diagnostic]:
    line_offsets = [0, *(newline.end() for newline in re.finditer(r"\r\n|\r|\n", source)), len(source)]

    def to_offset(location: dict[str, int]) -> int:
        return line_offsets[location["row"] - 1] + location["column"] - 1

    def parse_diagnostic(finding: dict[str, Any]) -> Diagnostic:
        fix, location = finding["fix"], finding["location"]
        safe_edits = fix["edits"] if fix and fix["applicability"] == "safe" else ()
        edits = tuple(
            Edit(to_offset(edit["location"]), to_offset(edit["end_location"]), edit["content"]) for edit in safe_edits
        )
        rule = finding["code"] or finding.get("name", "")
        rule_code = load_rule_codes().get(rule, rule)
        return Diagnostic(rule_code, finding["message"], location["row"], to_offset(location), edits)

    return [parse_diagnostic(finding) for finding in findings]


def _get_common_prefix_length(first_text: str, second_text: str) -> int:
    max_length = min(len(first_text), len(second_text))
    return next((index for index in range(max_length) if first_text[index] != second_text[index]), max_length)


def _parse_scan_options(scan_command: str) -> list[str]:
    """Return the ruff options in `scan_command` that affect the findings, because the re-scan will use them."""
    invocation_match = re.search(r"""ruff[^\s/]*\s+check\b((?:'[^']*'|"[^"]*"|[^;|&'"])*)""", scan_command)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option_name in (*_SELECTION_OPTIONS, *_CONFIGURATION_OPTIONS):
        parser.add_argument(option_name, dest=option_name, action="append", nargs="?", default=[])
    try:
        namespace, other_arguments = parser.parse_known_args(
            shlex.split(invocation_match[1]) if invocation_match else []
        )
    except ValueError:
        return []
    options = [
        f"{option_name}={value}"
        for option_name, option_values in vars(namespace).items()
        for value in option_values
        if value
    ]
    # Options that need shell expansion are skipped.
    literal_options = [option for option in options if not re.search("[$`]", option)]
    return literal_options + [flag for flag in _CONFIGURATION_FLAGS if flag in other_arguments]
