"""Traces reported lines to a commit through git history, which distinguishes equal lines and follows renames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import batched, takewhile

from orchestrator.domain.issues import IN_PROGRESS, OPEN_PATCH, Location, ReportedLine, hash_line
from orchestrator.git.clone import Clone

MAX_COMMIT_COUNT = 1000
_MAX_VERSIONS_PER_FILE = 50
_FILES_PER_CHUNK = 1000
# An intake does not update the line numbers of these issues, so they may refer to an older version of the file.
STALE_LINE_STATES = IN_PROGRESS | OPEN_PATCH


@dataclass
class _FileHistory:
    path: str  # the newest path
    blob_ids: list[str] = field(default_factory=list)  # blob ids of the earlier versions, newest first


class _VersionSearch:
    """Finds the version of a file on which each issue was reported: the version that matches the most issues."""

    def __init__(self, issues: Sequence[ReportedLine]) -> None:
        self._issues = issues
        self._scores: dict[str, int] = {}
        self.contents_by_key: dict[str, bytes] = {}  # by issue key
        self.is_finished = not issues

    def add_version(self, content: bytes) -> None:
        """Score the file version `content`. Call with the newest version first, because the first wins a tie."""
        lines = content.splitlines()
        matching_issues = [
            issue
            for issue in self._issues
            if issue.line and issue.line <= len(lines) and hash_line(lines[issue.line - 1]) == issue.line_hash
        ]
        current_match_count = sum(issue.state not in STALE_LINE_STATES for issue in matching_issues)
        for issue in matching_issues:
            score = len(matching_issues) if issue.state in STALE_LINE_STATES else current_match_count
            if score > self._scores.get(issue.key, 0):
                self._scores[issue.key], self.contents_by_key[issue.key] = score, content
        self.is_finished = len(matching_issues) == len(self._issues)


class LineHistory:
    def __init__(self, clone: Clone, commit: str) -> None:
        self._clone = clone
        self._commit = commit

    def trace_lines(self, issues: Iterable[ReportedLine]) -> dict[str, Location | None]:
        """Return the location of each of `issues` by key, or None if its code was changed or deleted.

        An issue whose line is in no searched version is omitted. Pass all unresolved issues of a file in one call.
        """
        issues_by_path = defaultdict(list)
        for issue in issues:
            issues_by_path[issue.path].append(issue)
        locations: dict[str, Location | None] = {}
        for paths in batched(issues_by_path, _FILES_PER_CHUNK, strict=False):
            locations |= self._trace_files({path: issues_by_path[path] for path in paths})
        return locations

    def _trace_files(self, issues_by_path: dict[str, list[ReportedLine]]) -> dict[str, Location | None]:
        histories = {path: self._histories.get(path) or _FileHistory(path) for path in issues_by_path}
        contents = self._clone.read_files(
            self._commit, {*issues_by_path, *(history.path for history in histories.values())}
        )
        searches = {}
        for path, issues in issues_by_path.items():
            if path in contents and histories[path].path != path:  # the path was reused after a rename
                histories[path] = _FileHistory(path)
            searches[path] = _VersionSearch([issue for issue in issues if issue.line and issue.line_hash])
            searches[path].add_version(contents.get(histories[path].path, b""))
        for version_index in range(_MAX_VERSIONS_PER_FILE):
            paths = [
                path
                for path in issues_by_path
                if not searches[path].is_finished and histories[path].blob_ids[version_index:]
            ]
            blobs = self._clone.read_objects([histories[path].blob_ids[version_index] for path in paths])
            for path, blob in zip(paths, blobs, strict=True):
                searches[path].add_version(blob)

        locations: dict[str, Location | None] = {}
        for path, issues in issues_by_path.items():
            history, contents_by_key = histories[path], searches[path].contents_by_key
            content = contents.get(history.path)
            line_maps = {
                version_content: map_lines(version_content, content or b"")
                for version_content in set(contents_by_key.values())
            }
            for issue in issues:
                if issue.line and issue.key in contents_by_key:
                    line = line_maps[contents_by_key[issue.key]].get(issue.line)
                    locations[issue.key] = Location(history.path, line) if line else None
                elif content is None and history.blob_ids:
                    locations[issue.key] = None
                elif content is not None and not issue.line_hash:
                    locations[issue.key] = Location(history.path, issue.line)
        return locations

    @cached_property
    def _histories(self) -> dict[str, _FileHistory]:
        """The history of each modified, renamed or deleted file, by every path that it has had."""
        options = ("--first-parent", f"--max-count={MAX_COMMIT_COUNT}", "--raw", "--no-abbrev", "--find-renames")
        fields = iter(self._clone.read_log_entries(*options, self._commit, "--"))
        histories: dict[str, _FileHistory] = {}
        histories_by_old_path: dict[str, _FileHistory] = {}
        for entry in fields:
            _, _, old_blob_id, _, status = entry.split()
            old_path = next(fields)
            new_path = next(fields) if status.startswith("R") else old_path
            if status != "A":
                history = histories_by_old_path.pop(new_path, None) or _FileHistory(new_path)
                history.blob_ids.append(old_blob_id)
                histories_by_old_path[old_path] = history
                histories.setdefault(new_path, history)
                histories.setdefault(old_path, history)
        return histories


def map_lines(old_content: bytes, new_content: bytes) -> dict[int, int]:
    """Map line numbers in `old_content` to those in `new_content`, for unchanged or moved lines. Ignores whitespace."""
    old_lines, new_lines = (content.translate(None, b" \t").splitlines() for content in (old_content, new_content))
    # SequenceMatcher is slow on long inputs, and does not prefer the alignment with the smallest shift.
    prefix_length = _count_common_prefix(old_lines, new_lines)
    suffix_length = _count_common_prefix(old_lines[prefix_length:][::-1], new_lines[prefix_length:][::-1])
    old_end, new_end = len(old_lines) - suffix_length, len(new_lines) - suffix_length
    index_map = {index: index for index in range(prefix_length)}
    index_map |= {old_end + offset: new_end + offset for offset in range(suffix_length)}
    added_lines, removed_lines = defaultdict(list), defaultdict(list)
    matcher = SequenceMatcher(None, old_lines[prefix_length:old_end], new_lines[prefix_length:new_end])
    for tag, *bounds in matcher.get_opcodes():
        old_start, old_stop, new_start, new_stop = (bound + prefix_length for bound in bounds)
        if tag == "equal":
            index_map.update(zip(range(old_start, old_stop), range(new_start, new_stop), strict=True))
            continue
        for index in range(old_start, old_stop):
            removed_lines[old_lines[index]].append((index, index - old_start + new_start))
        for index in range(new_start, new_stop):
            added_lines[new_lines[index]].append(index)
    for line_text in removed_lines.keys() & added_lines.keys() - {b""}:
        index_map |= pair_nearest_lines(dict(removed_lines[line_text]), added_lines[line_text])
    return {old_index + 1: new_index + 1 for old_index, new_index in index_map.items()}


def pair_nearest_lines(expected_lines: dict[int, int], candidate_lines: Sequence[int]) -> dict[int, int]:
    """Map keys of `expected_lines` to distinct `candidate_lines`, nearest to the expected line first."""
    if len(expected_lines) == len(candidate_lines):
        return dict(zip(sorted(expected_lines), candidate_lines, strict=True))
    unused_lines = set(candidate_lines)

    def find_nearest_candidate(line: int) -> tuple[int, int]:
        expected_line = expected_lines[line]
        return (
            (0, expected_line)
            if expected_line in unused_lines
            else min((abs(candidate - expected_line), candidate) for candidate in unused_lines)
        )

    pairs = {}
    for line in sorted(expected_lines, key=find_nearest_candidate) if unused_lines else ():
        if unused_lines:
            pairs[line] = find_nearest_candidate(line)[1]
            unused_lines.remove(pairs[line])
    return pairs


def _count_common_prefix(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old_lines, new_lines, strict=False)))
