"""Formats durations, amounts and times for the dashboard's templates."""

from datetime import datetime

from markupsafe import Markup


def format_duration(duration_seconds: float | None) -> str:
    if duration_seconds is None:
        return "-"
    if duration_seconds < 60:
        return f"{duration_seconds:.1f} s" if duration_seconds < 10 else f"{duration_seconds:.0f} s"
    minutes, hours = int(duration_seconds // 60), int(duration_seconds // 3600)
    return f"{hours:,} h {minutes % 60} min" if hours else f"{minutes} min {int(duration_seconds % 60)} s"


def format_cost(cost_usd: float) -> str:
    return f"${cost_usd:,.3f}" if 0 < cost_usd < 0.1 else f"${cost_usd:,.2f}"


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage, rounded down so that only 1 is displayed as 100%."""
    return "-" if fraction is None else f"{int(round(fraction * 100, 6))}%"


def format_time(timestamp: datetime, time_format: str = "date-minute") -> Markup:
    """Return a `<time>` element in UTC. `page.js` converts it to local time with its formatter named `time_format`."""
    date_pattern = "%Y-%m-%d " if time_format.startswith("date") else ""
    formatted_time = timestamp.strftime(date_pattern + ("%H:%M:%S" if time_format.endswith("second") else "%H:%M"))
    return Markup(
        f'<time datetime="{timestamp:%Y-%m-%dT%H:%M:%S}Z" data-format="{time_format}">{formatted_time} UTC</time>'
    )
