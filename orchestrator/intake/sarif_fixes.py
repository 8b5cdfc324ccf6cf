"""Converts the regions of a SARIF fix to positions in the scanned file (SARIF 2.1.0, sections 3.30 and 3.57)."""

import json
import re
from bisect import bisect_right
from codecs import BOM_UTF8
from functools import cached_property
from itertools import pairwise

from orchestrator.domain.suggested_fixes import Replacement, SourceLines, encode_fix
from orchestrator.sarif import FORMAT_ERRORS, Json, SarifFix

_CODE_UNITS = {"utf16CodeUnits": ("utf-16-le", 2), "unicodeCodePoints": ("utf-32-le", 4), "bytes": ("utf-8", 1)}
_MAX_ENCODED_CHARACTERS = 20_000


class FixEncoder:
    """Encodes the fixes for one file, whose bytes in the scanned commit are `content`."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def encode_fix(self, fix: SarifFix, issue_line: int) -> str | None:
        """Return the value for `Issue.suggested_fix`, or None if a region of `fix` is invalid or ambiguous."""
        try:
            edits = [self._parse_edit(node, fix) for node in json.loads(fix.encoded_replacements)]
        except FORMAT_ERRORS:
            return None
        edits.sort(key=lambda edit: edit[:2])  # The stable sort keeps the order of insertions at one offset.
        has_overlap = any(previous_edit[1] > edit[0] for previous_edit, edit in pairwise(edits))
        if has_overlap or all(self._source.text[start:end] == text for start, end, text in edits):
            return None
        merged_edits = edits[:1]
        for start, end, text in edits[1:]:
            previous_start, previous_end, previous_text = merged_edits[-1]
            if previous_end == start:
                merged_edits[-1] = (previous_start, end, previous_text + text)
            else:
                merged_edits.append((start, end, text))
        encoded_fix = encode_fix([self._create_replacement(*edit, issue_line - 1) for edit in merged_edits])
        return encoded_fix if len(encoded_fix) <= _MAX_ENCODED_CHARACTERS else None

    @cached_property
    def _source(self) -> SourceLines:
        source = SourceLines(self._content.decode("utf-8-sig"))
        if any("\r" in line for line in source.lines):
            raise ValueError("Scanners disagree on whether a lone carriage return ends a line")
        return source

    def _parse_edit(self, replacement_node: Json, fix: SarifFix) -> tuple[int, int, str]:
        """Return the start offset, the end offset and the inserted text of `replacement_node`."""
        region, inserted_content = replacement_node["deletedRegion"], replacement_node.get("insertedContent")
        start, end = self._resolve_region(region, fix.column_kind)
        text = self._source.text
        if start > end or "\r\n" in (text[start - 1 : start + 1], text[end - 1 : end + 1]):
            raise ValueError("The region is reversed or splits a line ending")
        # The snippet reveals a report of another revision.
        if (snippet := region.get("snippet", {}).get("text")) and text[start:end].strip() not in snippet:
            raise ValueError("The region's snippet differs from the file")
        inserted_text = inserted_content["text"] if inserted_content else ""
        inserted_text = inserted_text.encode().decode().replace("\r\n", "\n")  # rejects a lone surrogate
        if fix.inserts_whole_lines:
            prefix = text[self._resolve_position(region["startLine"], 1, None) : start]
            suffix = text[end : self._resolve_position(region["endLine"], None, None)]
            text_match = re.fullmatch(rf"(?s){re.escape(prefix)}(.*){re.escape(suffix)}\r?", inserted_text)
            if text_match is None:
                raise ValueError("The inserted lines differ from the file outside the region")
            inserted_text = text_match[1].removesuffix("\r")
        return start, end, inserted_text

    def _resolve_region(self, region: Json, column_kind: str | None) -> tuple[int, int]:
        if "startLine" in region:
            start_line: int = region["startLine"]
            return (
                self._resolve_position(start_line, region.get("startColumn", 1), column_kind),
                self._resolve_position(region.get("endLine") or start_line, region.get("endColumn"), column_kind),
            )
        if region.get("charOffset", -1) >= 0:
            start, length = region["charOffset"], region.get("charLength", 0)
        else:
            # Byte offsets include the byte order mark, unlike columns and character offsets.
            start = region["byteOffset"] - len(BOM_UTF8) * self._content.startswith(BOM_UTF8)
            length, column_kind = region.get("byteLength", 0), "bytes"
        text = self._source.text
        return _count_code_points(text, start, column_kind), _count_code_points(text, start + length, column_kind)

    def _resolve_position(self, line_number: int, column: int | None, column_kind: str | None) -> int:
        """Return the offset of `column`, or of the line's end if `column` is None. Both numbers start at 1."""
        if line_number < 1:
            raise ValueError("line_number is not positive")
        line = self._source.lines[line_number - 1]
        index = len(line) if column is None else _count_code_points(line, column - 1, column_kind)
        return self._source.start_offsets[line_number - 1] + index

    def _create_replacement(self, start: int, end: int, text: str, issue_index: int) -> Replacement:
        start_offsets = self._source.start_offsets
        start_index, end_index = (bisect_right(start_offsets, offset) - 1 for offset in (start, end))
        # A range that ends at the start of a line does not depend on that line.
        last_index = end_index - (end > start and end == start_offsets[end_index])
        return Replacement(
            start_index - issue_index,
            start - start_offsets[start_index],
            end_index - issue_index,
            end - start_offsets[end_index],
            self._source.compute_digest(start_index, last_index) or "",
            text,
        )


def _count_code_points(text: str, unit_count: int, column_kind: str | None) -> int:
    """Return the number of code points in the first `unit_count` units of `text`, or raise `ValueError`."""
    # Without `column_kind`, only ASCII text has a known length: scanners count bytes, UTF-16 units or code points.
    encoding, unit_size = _CODE_UNITS.get(column_kind or "", ("ascii", 1))
    prefix = text[:unit_count].encode(encoding)[: unit_count * unit_size]
    if len(prefix) != unit_count * unit_size:
        raise ValueError("unit_count is outside the text")
    return len(prefix.decode(encoding))
