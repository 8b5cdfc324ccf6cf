"""The SARIF parser, used by both intake and re-scans."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from sys import intern
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from orchestrator.domain.issues import Rule
from orchestrator.domain.locations import TextRange, create_secondary_location, encode_locations
from orchestrator.errors import SonarError
from orchestrator.sarif.paths import ABSOLUTE_PATH, RepositoryLayout, resolve_repository_paths

SCAN_ERROR = "scan-error"  # the rule key for a file that the scanner could not parse, whose findings are unknown

# Ruff reports a file that it cannot parse or open as an ordinary result.
_ERROR_RULES = frozenset({"invalid-syntax", "E999", "E902", "io-error"})
_SEVERITIES = {"error": "MAJOR", "warning": "MAJOR", "note": "MINOR", "none": "INFO"}
_PMD_PRIORITIES = {1: "CRITICAL", 2: "CRITICAL", 3: "MAJOR", 4: "MINOR", 5: "INFO"}
# ESLint reports unused directives in the same list as parse errors, although it parsed the file.
_ESLINT_NOTICE = re.compile(r"Unused (eslint-|inline config)")
# Semgrep includes the path only in the message text.
_SEMGREP_LOCATION = re.compile(r"[\w ]+? (?:at line|when running \S+ on) ([^\n]+?)(?::\d+)?:\s")
# Scanners that set `executionSuccessful` to false for an error in one file, although they scan the remaining files.
_TOOLS_THAT_CONTINUE = ("eslint", "pmd")
# The last component of an `automationDetails.id` may identify one execution: a number, a timestamp or a hash.
_EXECUTION_ID = re.compile(r"(?i)(^|/)(\d+|[^/]*(\d{4}|[0-9a-f]{8})[^/]*)$")
_FILE_SCHEME = re.compile(r"(?i)^file:(//(localhost)?(?=/|[a-z]:))?(/(?=[a-z]:/))?")
FORMAT_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError)
_EMPTY_OBJECT: dict[str, Any] = {}

Json = dict[str, Any]


class InvalidSarifError(SonarError):
    """A log is not usable SARIF. The message states only the reason, and the caller adds the log's source."""


class SarifFix(NamedTuple):
    encoded_replacements: str  # the JSON of SARIF's `replacements`, which all apply to the flagged file
    column_kind: str | None
    inserts_whole_lines: bool = False  # True if the inserted text repeats the rest of the region's lines


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    path: str  # a POSIX path relative to the repository root; unchanged if it is outside the repository
    line: int | None
    message: str
    severity: str = "MAJOR"
    type: str = "CODE_SMELL"
    suppressed: bool = False  # True if a comment or annotation in the source suppresses the finding
    locations: str | None = field(default=None, compare=False)  # the value for `Issue.locations`
    fix: SarifFix | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class SarifRun:
    """One scanner's results."""

    tool: str
    findings: list[Finding]
    rules: tuple[Rule, ...]
    succeeded: bool  # False if the scanner reports that it did not finish
    is_local: bool  # True if the run's paths are below `RepositoryLayout.root`
    revision: str | None  # the scanned commit, if the log records it
    category: str  # from `automationDetails.id`: distinguishes runs of one tool, such as one per module
    cwe_ids: Mapping[str, list[str]]  # CWE ids by rule key
    has_findings: bool  # also True for an ESLint notice, which is not a `Finding` but causes a non-zero exit code


class _Location(NamedTuple):
    uri: str
    base_id: str | None
    artifact_index: int | None  # set only if there is no `uri`
    line: int | None


class _Result(NamedTuple):
    """The fields that are read from a SARIF result. References to rules and artifacts are not yet resolved."""

    is_reported: bool  # False for a passed check or a finding that is absent from this run
    rule_id: str | None
    rule_index: int
    component_index: int
    level: str | None
    message: Json
    location: _Location
    suppressed: bool
    encoded_locations: str | None
    fixes: tuple[tuple[_Location, str], ...]  # the file and the encoded replacements of each alternative


def compact_result(node: Json) -> Json | _Result:
    """An `object_hook` that converts a result `node` to a `_Result`, which needs far less memory than a dict."""
    if "ruleId" in node and "runs" not in node:
        with suppress(*FORMAT_ERRORS):  # `read_sarif` reports a malformed result
            return _parse_result(node)
    return node


def read_sarif(log: Any, layout: RepositoryLayout) -> list[SarifRun]:
    """Read the runs in `log`, which is parsed JSON."""
    if not isinstance(log, dict) or not isinstance(log.get("runs"), list):
        raise InvalidSarifError('it has no list of "runs"')
    try:
        return [_RunReader(run, layout).read_run() for run in log["runs"]]
    except FORMAT_ERRORS as error:
        raise InvalidSarifError(f"a property is missing or has the wrong type ({error!r})") from None


class _RunReader:
    def __init__(self, run: Json, layout: RepositoryLayout) -> None:
        self._run = run
        self._layout = layout
        tool = run["tool"]
        self._tool = _require_string(tool["driver"]["name"])
        self._components: list[Json] = [tool["driver"], *tool.get("extensions", ())]
        self._rules = {rule["id"]: rule for component in self._components for rule in component.get("rules") or ()}
        # Cached methods would create a reference cycle, which would keep the whole parsed log in memory.
        self._classify_finding = cache(partial(_classify_finding, self._rules))
        self._resolve_uri = cache(partial(_resolve_artifact_uri, run.get("originalUriBaseIds") or {}, self._tool))

    def read_run(self) -> SarifRun:
        results = self._run.get("results")
        invocations = self._run.get("invocations") or ()
        rows = [*self._iter_result_rows(results or ()), *self._iter_error_rows(invocations)]
        paths = resolve_repository_paths({row[1] for row in rows}, self._layout)
        findings = [
            Finding(intern(rule), paths[raw_path], line, intern(message), *other_fields)
            for rule, raw_path, line, message, *other_fields in rows
        ]
        reported_rule_keys = {finding.rule for finding in findings}
        rules = tuple(_parse_rule(rule) for key, rule in self._rules.items() if key in reported_rule_keys)
        has_eslint_notices = any(map(self._is_eslint_notice, _iter_notifications(invocations)))
        error_paths = {finding.path for finding in findings if finding.rule == SCAN_ERROR}
        has_only_file_errors = (has_eslint_notices or bool(error_paths)) and "" not in error_paths
        is_complete = all(invocation.get("executionSuccessful", True) for invocation in invocations) or (
            has_only_file_errors and self._tool.lower() in _TOOLS_THAT_CONTINUE
        )
        is_local = any(raw_path.startswith(self._layout.prefixes) for raw_path in paths)
        revision = (self._run.get("versionControlProvenance") or [_EMPTY_OBJECT])[0].get("revisionId", "")
        revision = revision if re.fullmatch(r"[0-9a-f]{7,64}", revision) else None
        automation_id = _require_string((self._run.get("automationDetails") or _EMPTY_OBJECT).get("id") or "")
        return SarifRun(
            self._tool,
            findings,
            rules,
            succeeded=results is not None and is_complete,
            is_local=is_local,
            revision=revision,
            category=_EXECUTION_ID.sub("", automation_id).rstrip("/"),
            cwe_ids={rule.key: _find_cwe_ids(self._rules[rule.key]) for rule in rules},
            has_findings=has_eslint_notices or any(finding.path or finding.rule != SCAN_ERROR for finding in findings),
        )

    def _is_eslint_notice(self, notification: Json) -> bool:
        return bool(_ESLINT_NOTICE.match(self._format_message(notification.get("message", _EMPTY_OBJECT), "")))

    def _iter_result_rows(self, nodes: Iterable[Json | _Result]) -> Iterator[tuple[Any, ...]]:
        for node in nodes:
            result = node if isinstance(node, _Result) else _parse_result(node)
            if result.is_reported:
                rule_key = self._resolve_rule_id(result)
                raw_path, line = self._resolve_location(result.location)
                message = self._format_message(result.message, rule_key)
                yield (
                    rule_key,
                    raw_path,
                    line,
                    message,
                    *self._classify_finding(rule_key, result.level),
                    result.suppressed,
                    result.encoded_locations,
                    self._select_fix(result, raw_path),
                )

    def _select_fix(self, result: _Result, raw_path: str) -> SarifFix | None:
        """Return the first fix of `result` that changes the file at `raw_path`."""
        # The ruff fixer applies ruff's fixes, because SARIF does not say which of them are unsafe.
        for location, encoded_replacements in result.fixes if self._tool.lower() != "ruff" else ():
            with suppress(*FORMAT_ERRORS):
                location_with_base = location._replace(base_id=location.base_id or result.location.base_id)
                if self._resolve_location(location_with_base)[0] == raw_path:
                    if self._tool.lower().startswith("semgrep"):  # which departs from the standard in two ways
                        return SarifFix(encoded_replacements, "bytes", inserts_whole_lines=True)
                    return SarifFix(encoded_replacements, self._run.get("columnKind"))
        return None

    def _iter_error_rows(self, invocations: Iterable[Json]) -> Iterator[tuple[Any, ...]]:
        for notification in _iter_notifications(invocations):
            message = self._format_message(notification.get("message", _EMPTY_OBJECT), "")
            if _get_lowercase_property(notification, "level") in (
                "",
                "error",
                "warning",
            ) and not self._is_eslint_notice(notification):
                location_match = _SEMGREP_LOCATION.match(message)
                location = _parse_location((notification.get("locations") or [_EMPTY_OBJECT])[0])
                raw_path, line = self._resolve_location(location)
                yield SCAN_ERROR, raw_path or (location_match[1] if location_match else ""), line, message

    def _resolve_rule_id(self, result: _Result) -> str:
        rule_key = result.rule_id
        if not rule_key and result.rule_index >= 0:
            rule_key = self._components[result.component_index + 1]["rules"][result.rule_index]["id"]
        return SCAN_ERROR if not rule_key or rule_key in _ERROR_RULES else _require_string(rule_key)

    def _format_message(self, message: Json, rule_key: str) -> str:
        message_strings = self._rules.get(rule_key, _EMPTY_OBJECT).get("messageStrings", _EMPTY_OBJECT)
        message_text = _require_string(
            message.get("text") or message_strings.get(message.get("id"), _EMPTY_OBJECT).get("text") or rule_key
        )
        for index, argument in enumerate(message.get("arguments", ())):
            message_text = message_text.replace(f"{{{index}}}", argument)
        return message_text

    def _resolve_location(self, location: _Location) -> tuple[str, int | None]:
        uri, base_id = location.uri, location.base_id
        if location.artifact_index is not None:
            artifact = self._run["artifacts"][location.artifact_index]["location"]
            uri, base_id = artifact.get("uri", ""), artifact.get("uriBaseId")
        return self._resolve_uri(uri, base_id), location.line


def _parse_result(node: Json) -> _Result:
    reference = node.get("rule") or _EMPTY_OBJECT
    is_passed = _get_lowercase_property(node, "kind") in ("pass", "notapplicable")
    statuses = (_get_lowercase_property(suppression, "status") for suppression in node.get("suppressions") or ())
    location = _parse_location((node.get("locations") or [_EMPTY_OBJECT])[0])
    return _Result(
        is_reported=not is_passed and _get_lowercase_property(node, "baselineState") != "absent",
        rule_id=node.get("ruleId") or reference.get("id"),
        rule_index=node.get("ruleIndex", reference.get("index", -1)),
        component_index=reference.get("toolComponent", _EMPTY_OBJECT).get("index", -1),
        level=node.get("level"),
        message=node.get("message", _EMPTY_OBJECT),
        location=location,
        suppressed=any(status in ("", "accepted") for status in statuses),
        encoded_locations=_encode_result_locations(node, location),
        fixes=tuple(_iter_fixes(node)) if "fixes" in node else (),
    )


def _iter_fixes(node: Json) -> Iterator[tuple[_Location, str]]:
    """Yield the fixes of the result `node` that change one file. A malformed fix does not invalidate the result."""
    with suppress(*FORMAT_ERRORS):
        for fix in node["fixes"]:
            if len(changes := fix["artifactChanges"]) == 1:
                yield _parse_location({"physicalLocation": changes[0]}), json.dumps(changes[0]["replacements"])


def _encode_result_locations(node: Json, primary_location: _Location) -> str | None:
    """Return the columns of the result `node`, and its further `locations` and `relatedLocations`."""
    first_node, *other_nodes = node.get("locations") or [_EMPTY_OBJECT]
    text_range = None
    match first_node.get("physicalLocation", _EMPTY_OBJECT).get("region"):
        case {"startLine": int(start_line), "startColumn": int(start), "endColumn": int(end)} as region:
            text_range = TextRange(start - 1, int(region.get("endLine") or start_line) - start_line, end - 1)
    secondary_locations = (
        create_secondary_location(
            unquote(primary_location.uri),
            primary_location.line,
            unquote(location.uri),
            location.line,
            str(location_node.get("message", _EMPTY_OBJECT).get("text") or ""),
        )
        for location_node in (*other_nodes, *(node.get("relatedLocations") or ()))
        if (location := _parse_location(location_node)).line
        and (location.base_id, location.artifact_index) == (primary_location.base_id, primary_location.artifact_index)
    )
    return encode_locations(text_range, secondary_locations)


def _parse_location(location_node: Json) -> _Location:
    physical_location = location_node.get("physicalLocation", _EMPTY_OBJECT)
    artifact = physical_location.get("artifactLocation", _EMPTY_OBJECT)
    line = int(physical_location.get("region", _EMPTY_OBJECT).get("startLine") or 0)
    return _Location(
        uri=intern(artifact.get("uri", "")),
        base_id=artifact.get("uriBaseId"),
        artifact_index=None if "uri" in artifact else artifact.get("index"),
        line=line if 0 < line < 2**31 else None,
    )


def _resolve_artifact_uri(known_bases: Json, tool_name: str, uri: str, base_id: str | None) -> str:
    """Convert `uri` to a POSIX path, which is absolute if `known_bases` defines `base_id`."""
    remaining_bases = dict(known_bases)
    uri = uri.replace("\\", "/")
    while uri and not ABSOLUTE_PATH.match(uri) and (base_location := remaining_bases.pop(base_id or "", None)):
        base_uri = base_location.get("uri", "").replace("\\", "/")
        uri, base_id = urljoin(base_uri and f"{base_uri.removesuffix('/')}/", uri), base_location.get("uriBaseId")
    # Semgrep does not percent-encode its paths.
    is_encoded = not tool_name.lower().startswith(("semgrep", "opengrep"))
    path = _FILE_SCHEME.sub("", unquote(uri) if is_encoded else uri)
    return posixpath.normpath(path) if path else ""


def _classify_finding(rules: Json, rule_key: str, level: str | None) -> tuple[str, str]:
    """Return the severity and type for `rule_key`. The type is CODE_SMELL unless the rule's properties differ."""
    rule = rules.get(rule_key, _EMPTY_OBJECT)
    properties = rule.get("properties", _EMPTY_OBJECT)
    level = (level or rule.get("defaultConfiguration", _EMPTY_OBJECT).get("level") or "warning").lower()
    severity = _PMD_PRIORITIES.get(properties.get("priority")) or _SEVERITIES.get(level, "MAJOR")
    tags = {tag.lower() for tag in properties.get("tags", ())}
    if "security" in tags or "security-severity" in properties:
        return "CRITICAL" if level == "error" else severity, "VULNERABILITY"
    return severity, "BUG" if "bug" in tags else "CODE_SMELL"


def _iter_notifications(invocations: Iterable[Json]) -> Iterator[Json]:
    for invocation in invocations:
        for property_name in ("toolExecutionNotifications", "toolConfigurationNotifications"):
            yield from invocation.get(property_name) or ()


def _parse_rule(rule: Json) -> Rule:
    descriptions = [
        rule.get(property_name, _EMPTY_OBJECT) for property_name in ("help", "fullDescription", "shortDescription")
    ]
    longest_description = max(
        (
            _require_string(description.get("markdown") or description.get("text") or "").strip()
            for description in descriptions
        ),
        key=len,
    )
    # `shortDescription` is unusable as a name: ruff puts a template there, and PMD the first finding's message.
    rule_name = rule.get("properties", _EMPTY_OBJECT).get("name") or rule.get("name") or rule["id"]
    return Rule(
        rule["id"],
        _require_string(rule_name).strip(),
        longest_description,
        _require_string(rule.get("helpUri") or "") or None,
    )


def _find_cwe_ids(rule: Json) -> list[str]:
    tags_text = str([rule.get("properties", _EMPTY_OBJECT).get(property_name) for property_name in ("tags", "cwe")])
    relationship_targets = (
        relationship.get("target", _EMPTY_OBJECT) for relationship in rule.get("relationships") or ()
    )
    related_ids = [
        str(relationship_target.get("id"))
        for relationship_target in relationship_targets
        if relationship_target.get("toolComponent", _EMPTY_OBJECT).get("name") == "CWE"
    ]
    cwe_numbers = [
        *re.findall(r"(?i)\bcwe[-/: ]0*(\d+)", tags_text),
        *(related_id.removeprefix("CWE-") for related_id in related_ids),
    ]
    return [f"CWE-{cwe_number}" for cwe_number in dict.fromkeys(cwe_numbers)]


def _get_lowercase_property(node: Json, property_name: str) -> str:
    return _require_string(node.get(property_name) or "").lower()


def _require_string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__} instead of a string")
    return value
