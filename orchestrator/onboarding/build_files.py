"""Reads a project's SonarQube settings from its build files. Tokens are never read."""

import json
import logging
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from orchestrator.cloud_regions import DEFAULT_REGION, REGION_URLS

log = logging.getLogger(__name__)

Properties = dict[str, str]

_REGION_PROPERTY = "sonar.region"
_SONARSOURCE_CONFIG = ".sonar-config.json"
# A pseudo-property for the project key that a scanner derives when `sonar.projectKey` is unset.
_DEFAULT_KEY_PROPERTY = "default key"
_SETTINGS_BY_PROPERTY = {
    "sonar.host.url": "SONARQUBE_URL",
    "sonar.projectKey": "SONARQUBE_PROJECT_KEY",
    "sonar.organization": "SONARQUBE_ORGANIZATION",
    _REGION_PROPERTY: _REGION_PROPERTY,
    _DEFAULT_KEY_PROPERTY: _DEFAULT_KEY_PROPERTY,
}


def is_well_formed(setting_name: str, value: str) -> bool:
    """Return whether `value` is valid for `setting_name`. Placeholders and URLs with a password are invalid."""
    pattern = r"https?://[\w.-]+(:\d+)?(/[\w./~%-]*)?" if setting_name == "SONARQUBE_URL" else r"[\w.:-]+"
    return re.fullmatch(pattern, value) is not None


@dataclass(frozen=True, slots=True)
class DetectedSetting:
    value: str
    source: str


def detect_sonar_settings(directory: Path, *, has_server: bool) -> dict[str, DetectedSetting]:
    """Return the settings detected in `directory`, by name. The first file that defines a value takes precedence."""
    detected_settings: dict[str, DetectedSetting] = {}
    for source, properties in _read_build_files(directory):
        for property_name, setting_name in _SETTINGS_BY_PROPERTY.items():
            if is_well_formed(setting_name, value := properties.get(property_name, "").strip()):
                detected_settings.setdefault(setting_name, DetectedSetting(value, source))
    region = detected_settings.pop(_REGION_PROPERTY, None)
    if cloud_setting := region or detected_settings.get("SONARQUBE_ORGANIZATION"):
        if url := REGION_URLS.get(region.value.lower() if region else DEFAULT_REGION):
            detected_settings.setdefault("SONARQUBE_URL", DetectedSetting(url, cloud_setting.source))
        elif "SONARQUBE_URL" not in detected_settings:
            log.warning("%s names the unknown region %s. Set SONARQUBE_URL.", cloud_setting.source, cloud_setting.value)
    default_key = detected_settings.pop(_DEFAULT_KEY_PROPERTY, None)
    if default_key and (has_server or "SONARQUBE_URL" in detected_settings):
        detected_settings.setdefault(
            "SONARQUBE_PROJECT_KEY", DetectedSetting(default_key.value, f"the project's name in {default_key.source}")
        )
    return detected_settings


def _read_build_files(directory: Path) -> Iterator[tuple[str, Properties]]:
    config_path = _find_sonarsource_config(directory)
    parsers: dict[str, Callable[[bytes], Properties]] = {
        config_path: partial(_parse_sonarsource_config, directory, config_path),
        "sonar-project.properties": _parse_properties,
        "pom.xml": _parse_pom,
        "build.gradle": _parse_gradle_script,
        "build.gradle.kts": _parse_gradle_script,
        "gradle.properties": _parse_properties,
        "package.json": _parse_package_json,
        "pyproject.toml": _parse_pyproject,
        ".sonarlint/connectedMode.json": _parse_connected_mode,
    }
    for file_name, parse_file in parsers.items():
        if (directory / file_name).is_file():
            try:
                yield file_name, parse_file((directory / file_name).read_bytes())
            except (OSError, ValueError, ElementTree.ParseError, AttributeError, LookupError, TypeError) as error:
                log.warning("%s cannot be read, so it is ignored: %s", file_name, error)


def _find_sonarsource_config(directory: Path) -> str:
    """Return the relative path to the nearest `.sonar-config.json`, searching up to the repository root."""
    for depth, ancestor in enumerate([directory.resolve(), *directory.resolve().parents]):
        if (ancestor / _SONARSOURCE_CONFIG).is_file():
            return "../" * depth + _SONARSOURCE_CONFIG
        if (ancestor / ".git").exists():
            break
    return _SONARSOURCE_CONFIG


def _parse_sonarsource_config(directory: Path, config_path: str, file_content: bytes) -> Properties:
    """Parse the entry whose `path` most closely encloses `directory`. A monorepo has several entries."""
    config = json.loads(file_content)
    entries = config.get("projects", [config["project"]] if "project" in config else [])
    entries_by_root = {
        ((directory / config_path).parent / entry["path"]).resolve(): entry for entry in reversed(entries)
    }
    ancestors = [directory.resolve(), *directory.resolve().parents]
    entry: dict[str, Any] = next(
        (entries_by_root[ancestor] for ancestor in ancestors if ancestor in entries_by_root), {}
    )
    field_names = {
        "sonar.host.url": "serverUrl",
        "sonar.projectKey": "projectKey",
        "sonar.organization": "organization",
        _REGION_PROPERTY: "region",
    }
    return _map_json_fields(entry, field_names)


def _decode_text(file_content: bytes) -> str:
    return file_content.decode(json.detect_encoding(file_content), errors="replace")


def _parse_properties(file_content: bytes) -> Properties:
    unfolded_text = re.sub(r"\\\r?\n[ \t]*", "", _decode_text(file_content))
    entries = re.findall(r"(?m)^[ \t]*(?:systemProp\.)?(sonar\.[\w.]+)[ \t]*[=: \t](.*)$", unfolded_text)
    return {property_name: value.replace("\\", "") for property_name, value in entries}


def _parse_pom(file_content: bytes) -> Properties:
    project_element = ElementTree.fromstring(_decode_text(file_content).lstrip())
    group_id = project_element.findtext("{*}groupId") or project_element.findtext("{*}parent/{*}groupId") or "?"
    pom_properties = {
        "project.groupId": group_id,
        "project.artifactId": project_element.findtext("{*}artifactId") or "?",
    }
    for xpath in ("{*}profiles/{*}profile/{*}properties/*", "{*}properties/*"):
        pom_properties |= {entry.tag.rpartition("}")[2]: entry.text or "" for entry in project_element.iterfind(xpath)}
    pom_properties[_DEFAULT_KEY_PROPERTY] = "${project.groupId}:${project.artifactId}"
    return {
        property_name: re.sub(
            r"\$\{([\w.-]+)\}",
            lambda match: pom_properties.get(match[1], match[0]).strip(),
            pom_properties[property_name],
        )
        for property_name in _SETTINGS_BY_PROPERTY.keys() & pom_properties.keys()
    }


def _parse_gradle_script(file_content: bytes) -> Properties:
    code = re.sub(r"(?m)^[ \t]*//.*", "", _decode_text(file_content))
    property_pattern = r"""["'](sonar\.[\w.]+)["']\s*(?:,|\]\s*=|to)\s*["']([^"'\n]*)["'](?![ \t]*\+)"""
    return dict(re.findall(property_pattern, code))


def _parse_package_json(file_content: bytes) -> Properties:
    package = json.loads(file_content)
    scripts = " ".join(map(str, package.get("scripts", {}).values()))
    properties = dict(re.findall(r"""-D(sonar\.[\w.]+)=["']?([^\s"']+)""", scripts))
    package_name = str(package.get("name", "")).removeprefix("@").replace("/", ":")
    return {_DEFAULT_KEY_PROPERTY: package_name, **properties}


def _parse_pyproject(file_content: bytes) -> Properties:
    document = tomllib.loads(_decode_text(file_content))
    # The Python scanner accepts kebab-case, camelCase and dotted keys.
    normalized_options = {
        re.sub(r"[-_.]", "", option_name).lower(): value
        for option_name, value in _flatten_table(document.get("tool", {}).get("sonar", {}))
    }
    properties = {
        option_name: normalized_options.get(option_name.removeprefix("sonar.").replace(".", "").lower(), "")
        for option_name in _SETTINGS_BY_PROPERTY
    }
    return properties | {_DEFAULT_KEY_PROPERTY: str(document.get("project", {}).get("name", ""))}


def _flatten_table(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{nested_key}", nested_value) for nested_key, nested_value in _flatten_table(value))
        else:
            yield key, str(value)


def _parse_connected_mode(file_content: bytes) -> Properties:
    binding = json.loads(file_content)
    field_names = {
        "sonar.host.url": "sonarQubeUri",
        "sonar.projectKey": "projectKey",
        "sonar.organization": "sonarCloudOrganization",
        _REGION_PROPERTY: "region",
    }
    return _map_json_fields(binding, field_names)


def _map_json_fields(document: Mapping[str, object], field_names: Mapping[str, str]) -> dict[str, str]:
    """Return the non-empty fields of `document` by property name. `field_names` maps each property to its field."""
    return {
        property_name: str(document[field_name])
        for property_name, field_name in field_names.items()
        if document.get(field_name)
    }
