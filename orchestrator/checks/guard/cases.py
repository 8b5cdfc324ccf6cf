"""Recognizes test cases among definitions."""

import re

from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.paths import is_test_path
from orchestrator.domain.evidence import CaseReference
from orchestrator.syntax import DefinitionKind, Language

_TEST_ANNOTATION = re.compile(
    r"@(?:[\w.]+\.)?(?:\w*Test|TestFactory|TestTemplate|Theory|Property)\b|#\[(?:\w+::)?(?:rs)?test\b"
    r"|[\[,]\s*(?:\w*Fact|\w*Theory|Test|TestCase\w*|\w*TestMethod)\b|\A(?:TYPED_)?TEST(?:_[FP]|_CASE)?\s*\("
)
_TEST_NAME = re.compile(r"[Tt]est")
_DISPLAY_NAME = re.compile(
    r"(?:@DisplayName\s*\(|@ParameterizedTest\s*\(\s*name\s*=|\bDisplayName\s*=)\s*\"((?:[^\"\\]|\\.)*+)\""
)


def has_test_annotation(version: Version) -> bool:
    return _TEST_ANNOTATION.search(version.header) is not None


def is_test_case(version: Version) -> bool:
    """Whether a test runner collects `version` as a test."""
    definition = version.definition
    if definition.kind is not DefinitionKind.FUNCTION or definition.is_local:
        return definition.kind is DefinitionKind.TEST
    if not is_test_path(version.source.path) or version.source.language_name == Language.JAVASCRIPT:
        return False
    is_private = re.search(r"(?m)^[ \t]*+(?:@\w++\s++)*+private\s", version.header) is not None
    return not is_private and (has_test_annotation(version) or _TEST_NAME.match(definition.name) is not None)


def is_no_longer_collected(old_version: Version, new_version: Version) -> bool:
    """Whether a test, or a class of tests, lost the annotation or name prefix by which the runner finds it."""
    if old_version.definition.kind is DefinitionKind.TYPE:
        old_name, new_name = old_version.definition.name, new_version.definition.name
        is_collected_by_name = old_version.source.language is Language.PYTHON and "(" not in new_version.header
        return is_collected_by_name and old_name.startswith("Test") and not new_name.startswith("Test")
    loses_annotation = has_test_annotation(old_version) and not has_test_annotation(new_version)
    return is_test_case(old_version) and (loses_annotation or not is_test_case(new_version))


def create_case_reference(version: Version) -> CaseReference:
    name, *container_names = (definition.name for definition in version.definition.iter_ancestors_and_self())
    display_match = _DISPLAY_NAME.search(version.header)
    return CaseReference(
        path=version.source.path,
        containers=tuple(reversed(container_names)),
        name=name,
        display_name=re.sub(r"\\(.)", r"\1", display_match[1]) if display_match else "",
    )
