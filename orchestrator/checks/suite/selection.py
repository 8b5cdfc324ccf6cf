"""Selects the suites for a change, and skips optional suites that do not work at the base."""

from collections.abc import Callable, Collection, Sequence

from orchestrator.checks.suite.baseline import BaselineError, NoTestsError
from orchestrator.checks.suite.discovery import SuiteSpec, select_suites
from orchestrator.checks.suite.setup import SetupError
from orchestrator.errors import SonarError


class SuiteSelector:
    def __init__(
        self,
        specs: Sequence[SuiteSpec],
        require_baseline: Callable[[SuiteSpec, Sequence[SuiteSpec]], None],
        print_message: Callable[[str], None],
    ) -> None:
        """`require_baseline(spec, selected_specs)` raises if `spec` has to run and cannot verify a patch."""
        self._specs = specs
        self._require_baseline = require_baseline
        self._print_message = print_message
        self._errors: dict[SuiteSpec, SonarError] = {}

    def select_suites(self, paths: Collection[str]) -> tuple[list[SuiteSpec], list[str]]:
        """Returns the suites to run for `paths`, and the untested paths. Raises if a required suite cannot run."""
        specs, untested_paths = select_suites(self._list_available_suites(paths), paths)
        for spec in specs:
            try:
                self._require_baseline(spec, specs)
            except (BaselineError, SetupError) as error:
                self._errors[spec] = error
                available_specs = self._list_available_suites(paths)
                if spec in available_specs or not available_specs:
                    del self._errors[spec]
                    raise
                first_line = str(error).partition("\n")[0]
                self._print_message(
                    f"Skipping the {spec.ecosystem.name} suite in {spec.directory or '.'}. {first_line}"
                )
                return self.select_suites(paths)
        failed_specs = [spec for spec, error in self._errors.items() if not isinstance(error, NoTestsError)]
        skipped_paths = (
            path for path in paths for spec in failed_specs if spec.contains_path(path) and spec.can_load_path(path)
        )
        return specs, sorted({*untested_paths, *skipped_paths})

    def _list_available_suites(self, paths: Collection[str]) -> list[SuiteSpec]:
        return [spec for spec in self._specs if not self._is_suite_skipped(spec, paths)]

    def _is_suite_skipped(self, spec: SuiteSpec, paths: Collection[str]) -> bool:
        if spec.is_default or spec not in self._errors:
            return False
        return isinstance(self._errors[spec], NoTestsError) or not spec.is_required_for_paths(paths)
