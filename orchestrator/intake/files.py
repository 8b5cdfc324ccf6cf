"""Reads the JSON documents of an `intake --file` argument, and diagnoses an invalid file."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.errors import SonarError, UsageError
from orchestrator.sarif import compact_result
from orchestrator.sonarqube.issue_locations import encode_issue_locations

MAX_FILE_MB = 500
# The key of the value that replaces an issue's large `textRange` and `flows`. No JSON document has a tuple as a key.
ENCODED_LOCATIONS_FIELD: Any = ("locations",)
_CHUNK_BYTES = 1024**2
_DEFAULT_REMEDY = "Pass a saved response of api/issues/search, a JSON list of its issues, or SARIF."
# Dropping these fields while parsing more than halves peak memory: 430 MB instead of 1 GB for a 177 MB export.
_UNUSED_FIELDS = frozenset(
    {"codeFlows", "effort", "debt", "author", "updateDate", "scope"}
    | {"quickFixAvailable", "messageFormattings", "codeVariants", "cleanCodeAttributeCategory"}
)
_VALUE_START_PATTERN = re.compile(r"[^\s\ufeff]")


class InvalidFileError(SonarError):
    def __init__(self, path: Path, problem_description: str, remedy: str = _DEFAULT_REMEDY) -> None:
        super().__init__(f"{path} {problem_description}. {remedy}")


def read_documents(path: Path) -> list[Any]:
    """Return all top-level JSON values in `path`, which may contain concatenated pages. Lists are flattened."""
    content = _read_text(path)
    decoder = json.JSONDecoder(object_hook=_drop_unused_fields)
    documents: list[Any] = []
    offset = 0
    while match := _VALUE_START_PATTERN.search(content, offset):
        try:
            value, offset = decoder.raw_decode(content, match.start())
        except (ValueError, RecursionError) as error:
            raise _create_syntax_error(path, match[0], error) from None
        documents += value if isinstance(value, list) else [value]
    if not offset:
        raise InvalidFileError(path, "is empty", "Download it again. An invalid token causes an empty response.")
    return documents


def _read_text(path: Path) -> str:
    try:
        max_bytes = MAX_FILE_MB * 1024**2
        raw_content = bytearray()
        with path.open("rb") as file:
            size_bytes = path.stat().st_size  # 0 for a pipe
            while size_bytes <= max_bytes and (chunk := file.read(_CHUNK_BYTES)):
                raw_content += chunk
                size_bytes = max(size_bytes, len(raw_content))
        if size_bytes > max_bytes:
            raise InvalidFileError(
                path, f"is larger than {MAX_FILE_MB} MB", "Export one project or directory at a time."
            )
        return raw_content.decode(json.detect_encoding(raw_content))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the argument of --file.") from None
    except UnicodeError:
        raise InvalidFileError(
            path, "is not Unicode text, or is truncated", "Decompress it, or save it again as UTF-8."
        ) from None


def _create_syntax_error(path: Path, first_character: str, error: Exception) -> InvalidFileError:
    if first_character == "<":
        return InvalidFileError(path, "is XML or HTML, such as a login page")
    if first_character in "{[":
        return InvalidFileError(path, f"is truncated or corrupt ({error})", "Download or export it again.")
    return InvalidFileError(path, f"is not JSON ({error})")


def _drop_unused_fields(json_object: dict[str, Any]) -> object:
    if "fixes" in json_object:  # A SARIF result's fixes are needed, and are large unless they are encoded.
        return compact_result(json_object)
    if "rule" in json_object and "component" in json_object:
        with suppress(LookupError, TypeError, AttributeError, ValueError, OverflowError):  # reported by the importer
            json_object[ENCODED_LOCATIONS_FIELD] = encode_issue_locations(json_object)
            json_object["textRange"] = json_object["flows"] = None
    return {name: value for name, value in json_object.items() if name not in _UNUSED_FIELDS}
