"""The project's formatter, and the style checks that its build binds to a phase after the tests."""

from orchestrator.checks.formatting.confinement import confine_formatting
from orchestrator.checks.formatting.detection import Formatter, detect_formatter, find_formatter, select_sample_paths
from orchestrator.checks.formatting.style_checks import StyleBuild, StyleCheck, find_style_builds

__all__ = [
    "Formatter",
    "StyleBuild",
    "StyleCheck",
    "confine_formatting",
    "detect_formatter",
    "find_formatter",
    "find_style_builds",
    "select_sample_paths",
]
