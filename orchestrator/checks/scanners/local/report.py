"""Reads the zip of protobuf messages that the scanner uploads. Its format is internal to SonarQube."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from sys import intern
from typing import IO, Any

lazy from google.protobuf import descriptor_pb2, message, message_factory, proto

from orchestrator.checks.scanners.command import ScanFailedError
from orchestrator.sarif import Finding

# The fields that we read, as (number, name, type). A type in brackets is repeated.
_MESSAGE_FIELDS = {
    "Component": ((5, "is_test", "bool"), (14, "path", "string")),
    "ActiveRule": ((1, "repository", "string"), (2, "rule", "string"), (3, "severity", "int32")),
    "Issue": (
        (1, "repository", "string"),
        (2, "rule", "string"),
        (3, "message", "string"),
        (6, "text_range", "TextRange"),
        (7, "flows", "[Flow]"),
    ),
    "TextRange": ((1, "start_line", "int32"),),
    "Flow": ((1, "locations", "[Location]"),),
    "Location": ((1, "component_ref", "int32"),),
}
_SEVERITIES = {1: "INFO", 2: "MINOR", 3: "MAJOR", 4: "CRITICAL", 5: "BLOCKER"}
_COMPONENT_ENTRY = re.compile(r"component-(\d+)\.pb")


@dataclass(frozen=True, slots=True)
class FileAnalysis:
    is_test: bool
    is_parsed: bool  # whether an analyzer produced measures or syntax highlighting
    findings: tuple[Finding, ...] = ()
    cross_file_rules: frozenset[str] = frozenset()  # rules with a finding that has a location in another file


Analysis = dict[str, FileAnalysis]  # by path, relative to the repository root


def read_report(upload_file: IO[bytes], path_prefix: str) -> Analysis:
    """Return the files in the multipart body `upload_file`, with `path_prefix` added to their paths."""
    try:
        # `zipfile` locates an archive from its end, so it skips the multipart headers.
        with zipfile.ZipFile(upload_file) as archive:
            return dict(_read_files(archive, path_prefix))
    except (zipfile.BadZipFile, zlib.error, message.DecodeError, ValueError) as error:
        raise ScanFailedError(f"The scanner's report has an unknown format ({error}).") from None


def _read_files(archive: zipfile.ZipFile, path_prefix: str) -> Iterator[tuple[str, FileAnalysis]]:
    entry_names = set(archive.namelist())

    def read_messages(entry_name: str, message_name: str) -> Iterator[Any]:
        stream = io.BytesIO(archive.read(entry_name) if entry_name in entry_names else b"")
        message_class = _create_message_classes()[message_name]
        while (parsed_message := proto.parse_length_prefixed(message_class, stream)) is not None:
            yield parsed_message

    severities = {
        _get_rule_key(rule): _SEVERITIES.get(rule.severity, "MAJOR")
        for rule in read_messages("activerules.pb", "ActiveRule")
    }
    for entry_match in filter(None, map(_COMPONENT_ENTRY.fullmatch, entry_names)):
        component = _create_message_classes()["Component"].FromString(archive.read(entry_match[0]))
        if not component.path:  # the project itself
            continue
        path, reference = path_prefix + component.path, int(entry_match[1])
        findings, cross_file_rules = [], set()
        for issue in read_messages(f"issues-{reference}.pb", "Issue"):
            rule = _get_rule_key(issue)
            line_number = issue.text_range.start_line or None
            findings.append(Finding(rule, path, line_number, issue.message, severities.get(rule, "MAJOR")))
            if {location.component_ref for flow in issue.flows for location in flow.locations} - {0, reference}:
                cross_file_rules.add(rule)
        is_parsed = not entry_names.isdisjoint([f"measures-{reference}.pb", f"syntax-highlightings-{reference}.pb"])
        yield path, FileAnalysis(component.is_test, is_parsed, tuple(findings), frozenset(cross_file_rules))


def _get_rule_key(parsed_message: Any) -> str:
    return intern(f"{parsed_message.repository}:{parsed_message.rule}")


@cache
def _create_message_classes() -> dict[str, Any]:
    field_class = descriptor_pb2.FieldDescriptorProto
    scalar_types = {"bool": field_class.TYPE_BOOL, "int32": field_class.TYPE_INT32, "string": field_class.TYPE_STRING}
    file_descriptor = descriptor_pb2.FileDescriptorProto(name="scanner_report.proto", syntax="proto3")
    for message_name, fields in _MESSAGE_FIELDS.items():
        message_descriptor = file_descriptor.message_type.add(name=message_name)
        for number, field_name, type_name in fields:
            message_descriptor.field.add(
                number=number,
                name=field_name,
                type=scalar_types.get(type_name, field_class.TYPE_MESSAGE),
                type_name=None if type_name in scalar_types else type_name.strip("[]"),
                label=field_class.LABEL_REPEATED if type_name.startswith("[") else field_class.LABEL_OPTIONAL,
            )
    return dict(message_factory.GetMessages([file_descriptor]))
