"""Appends lines to a `.env` file, which may belong to the application. Existing bytes are never changed."""

import codecs
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.errors import SonarError


def format_assignment(setting_name: str, value: str) -> str:
    if re.fullmatch(r"[\w./:@%+-]+", value):
        return f"{setting_name}={value}"
    escaped_value = value.replace("\\", "\\\\").replace("'", "\\'")
    return f"{setting_name}='{escaped_value}'"


def append_lines(path: Path, lines: Sequence[str]) -> None:
    """Append `lines` with the file's encoding and line endings. A new file gets mode 0600, since it stores tokens."""
    try:
        with open(path, "a+b", opener=lambda file_path, flags: os.open(file_path, flags, 0o600)) as file:
            file.seek(0)
            existing_bytes = file.read()
            encoding = _detect_encoding_without_bom(existing_bytes)
            existing_text = existing_bytes.decode(encoding)
            line_ending = "\r\n" if "\r\n" in existing_text else "\n"
            separator = "" if not existing_text else line_ending if existing_text.endswith("\n") else line_ending * 2
            file.write((separator + line_ending.join(lines) + line_ending).encode(encoding))
    except OSError as error:
        raise SonarError(f"Cannot write {path}: {error.strerror}. Check its permissions.") from None


def _detect_encoding_without_bom(file_content: bytes) -> str:
    """Return a codec for `file_content` that writes no byte order mark."""
    encoding = json.detect_encoding(file_content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if file_content.startswith(codecs.BOM_UTF16_LE) else "-be")
    return encoding
