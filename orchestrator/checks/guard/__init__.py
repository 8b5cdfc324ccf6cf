"""The guard: static checks that refuse a patch based on its file contents, without a model."""

from orchestrator.checks.guard.encoding import restore_file_format
from orchestrator.checks.guard.generated import is_generated
from orchestrator.checks.guard.inspection import FixInspection, inspect_characterization_tests, inspect_fix
from orchestrator.checks.guard.paths import is_test_path
from orchestrator.checks.guard.scope import Scope
from orchestrator.checks.guard.source import Source

__all__ = [
    "FixInspection",
    "Scope",
    "Source",
    "inspect_characterization_tests",
    "inspect_fix",
    "is_generated",
    "is_test_path",
    "restore_file_format",
]
