"""Enforces the cost limit. The spent amount persists when a killed or paused run is resumed."""

import threading

from orchestrator.errors import PausedError
from orchestrator.pipeline.run_store import RunStore
from orchestrator.settings import Settings
from orchestrator.store.history import UsageRecord


class BudgetExhaustedError(PausedError):
    """The run has reached MAX_RUN_COST_USD. It cannot resume until the user raises or renews the budget."""


class Budget:
    def __init__(self, store: RunStore, settings: Settings) -> None:
        self._store = store
        self._limit_usd = settings.max_run_cost_usd
        # Under a subscription the cost is notional, so it counts only towards a limit that the user set.
        self._counts_unmetered = "MAX_RUN_COST_USD" in settings.values
        self._lock = threading.Lock()
        self._spent_usd = store.get_spent_usd()

    def get_remaining_usd(self) -> float:
        with self._lock:
            spent_usd = self._spent_usd
        if spent_usd >= self._limit_usd:
            raise BudgetExhaustedError(
                f"This run has spent ${spent_usd:.2f} of the ${self._limit_usd:.2f} that MAX_RUN_COST_USD allows. "
                "Progress is stored. To continue, raise the limit or run `sonar run --renew-budget`."
            )
        return self._limit_usd - spent_usd

    def record_usage(self, usage: UsageRecord, *, is_metered: bool) -> None:
        is_charged = usage.cost_usd and (is_metered or self._counts_unmetered)
        with self._lock:
            self._spent_usd += usage.cost_usd if is_charged else 0
            self._store.record_usage(usage, self._spent_usd if is_charged else None)

    def reset_spend(self) -> None:
        with self._lock:
            self._store.reset_spent_usd()
            self._spent_usd = 0
