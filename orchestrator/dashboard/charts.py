"""Axis scales for the charts, which `templates/charts.html` draws with HTML and inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from orchestrator.dashboard.formatting import format_time

_MAX_VALUE_INTERVAL_COUNT = 4
_MAX_TIME_INTERVAL_COUNT = 7
_SECONDS_PER_MINUTE, _SECONDS_PER_HOUR, _SECONDS_PER_DAY = 60, 3600, 86_400
_TIME_STEPS_SECONDS = [
    *(factor * unit for unit in (1, _SECONDS_PER_MINUTE) for factor in (1, 2, 5, 10, 15, 30)),
    *(factor * _SECONDS_PER_HOUR for factor in (1, 2, 4, 6, 12)),
    *(factor * _SECONDS_PER_DAY for factor in (1, 2, 7, 14, 30, 90, 365)),
]
_TIME_UNITS = ((_SECONDS_PER_HOUR, "h"), (_SECONDS_PER_MINUTE, "min"), (1, "s"))
_INTEGER_STEPS = [factor * 10**exponent for exponent in range(9) for factor in (1, 2, 5)]
_STEPS_BY_UNIT: dict[str, Sequence[float]] = {
    "count": _INTEGER_STEPS,
    "seconds": [0.1, 0.2, 0.5, *_TIME_STEPS_SECONDS],
    "usd": [step / 1000 for step in _INTEGER_STEPS],
}


class Bar(NamedTuple):
    label: str
    value: float
    color: str  # the name of a CSS variable


@dataclass(frozen=True, slots=True)
class Axis[T: (float, datetime)]:
    start: T
    end: T
    ticks: list[tuple[T, str]]  # (value, label) pairs

    def to_percent(self, value: T) -> float:
        return round(100 * ((value - self.start) / (self.end - self.start)), 2)


def create_value_axis(max_value: float, unit: Literal["count", "seconds", "usd"]) -> Axis[float]:
    """Return an axis from 0 to the first tick at or above `max_value`."""
    step = _select_step(_STEPS_BY_UNIT[unit], max_value / _MAX_VALUE_INTERVAL_COUNT)
    divisor, label_template = 1, "${:,.10g}" if unit == "usd" else "{:,.10g}"
    if unit == "seconds":
        divisor, unit_symbol = next(
            (unit_seconds, unit_symbol) for unit_seconds, unit_symbol in _TIME_UNITS if unit_seconds <= max(step, 1)
        )
        label_template += f" {unit_symbol}"
    tick_values = [index * step for index in range(max(1, math.ceil(max_value / step)) + 1)]
    return Axis(0, tick_values[-1], [(value, label_template.format(value / divisor)) for value in tick_values])


def create_time_axis(timestamps: Sequence[datetime]) -> Axis[datetime]:
    """Return an axis that spans `timestamps`, and at least two seconds."""
    start = min(timestamps)
    end = max(*timestamps, start + timedelta(seconds=2))
    step_seconds = _select_step(_TIME_STEPS_SECONDS, (end - start).total_seconds() / _MAX_TIME_INTERVAL_COUNT)
    time_format = (
        "second"
        if step_seconds < _SECONDS_PER_MINUTE
        else "minute"
        if step_seconds < _SECONDS_PER_HOUR
        else "date-minute"
    )
    step = timedelta(seconds=step_seconds)
    first_tick = start + (datetime.min - start) % step  # the first multiple of `step` at or after `start`
    tick_times = [first_tick + index * step for index in range((end - first_tick) // step + 1)]
    return Axis(start, end, [(tick_time, format_time(tick_time, time_format)) for tick_time in tick_times])


def _select_step(steps: Sequence[float], min_step: float) -> float:
    return next((step for step in steps if step >= min_step), steps[-1])
