"""Maps an issue's rule to the equivalent ruff rules."""

import re
from collections.abc import Mapping

from orchestrator.domain.issues import Issue

# Sonar's Python rules that have a safe ruff fix on the same line: ruff codes by message substring.
# The substring selects one variant of a rule that reports several kinds of problem.
SONAR_RULES: Mapping[str, Mapping[str, str]] = {
    "python:S113": {"": "W292"},
    "python:S1110": {"": "UP034"},
    "python:S1128": {"": "F401"},
    "python:S1131": {"": "W291 W293"},
    "python:S1481": {"": "F841"},
    "python:S1717": {"": "W605"},
    "python:S1940": {"not": "E713 E714"},
    "python:S2761": {"not": "SIM208"},
    "python:S2772": {"": "PIE790"},
    "python:S2836": {"": "PLW0120"},
    "python:S3457": {"f-string": "F541", "Remove this unused argument": "F504 F522 F523"},
    "python:S3626": {"return": "PLR1711"},
    "python:S5632": {"": "F901"},
    "python:S5713": {"duplicate": "B014"},
    "python:S5781": {"": "B033"},
    "python:S5795": {"": "F632"},
    "python:S5796": {"": "F632"},
    "python:S6545": {"": "UP006"},
    "python:S6546": {"": "UP007"},
    "python:S6730": {"": "NPY001"},
    "python:S7491": {"": "ASYNC115"},
    "python:S7519": {"": "C420"},
    "python:S8509": {"": "PLE0241"},
    "python:S8521": {"": "SIM118"},
    "python:S8572": {"": "TRY400"},
}
_CODE_OR_NAME = re.compile(r"(?:external_ruff:)?([A-Z]{1,5}\d{3,4}|[a-z]+(?:-[a-z0-9]+)*)")


def get_candidate_rules(issue: Issue) -> list[str]:
    """Return possible ruff codes or names of `issue.rule`. The caller verifies them: other linters share the format."""
    if not issue.path.endswith((".py", ".pyi")):
        return []
    if issue.rule in SONAR_RULES:
        return next((codes.split() for text, codes in SONAR_RULES[issue.rule].items() if text in issue.message), [])
    match = _CODE_OR_NAME.fullmatch(issue.rule)
    return [match[1]] if match else []
