"""Reads the `textRange` and the `flows` of an issue in an `issues/search` response."""

from typing import Any

from orchestrator.domain.locations import TextRange, create_secondary_location, encode_locations


def encode_issue_locations(entry: dict[str, Any]) -> str | None:
    """Return the value for `Issue.locations` of the issue `entry`."""
    prefix = f"{entry.get('project')}:"
    issue_path, issue_line = entry["component"].removeprefix(prefix), int(entry.get("line") or 0)
    secondary_locations = (
        create_secondary_location(
            issue_path,
            issue_line,
            location.get("component", "").removeprefix(prefix),
            int(location["textRange"]["startLine"]),
            str(location.get("msg") or ""),
        )
        for flow in entry.get("flows") or ()
        for location in flow.get("locations") or ()
        if location.get("textRange")
    )
    match entry.get("textRange"):
        case {"startLine": int(start_line), "endLine": int(end_line), "startOffset": int(start), "endOffset": int(end)}:
            text_range = TextRange(start, end_line - start_line, end) if start_line == issue_line else None
        case _:
            text_range = None
    return encode_locations(text_range, secondary_locations)
