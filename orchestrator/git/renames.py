"""Detects the files that were renamed between two commits."""

from collections.abc import Collection, Iterator

from orchestrator.git.clone import Clone

# -B finds a rename whose old path has new content, such as a re-export of the moved module.
_RENAME_OPTIONS = ("--name-status", "-B", "-M", "-l5000")


def find_renames(
    clone: Clone, old_commit: str, new_commit: str, paths: Collection[str] | None = None
) -> dict[str, str]:
    """Map renamed `paths` (by default all) from `old_commit` to `new_commit`. Empty if `old_commit` is missing."""
    if old_commit == new_commit or not clone.has_commit(old_commit):
        return {}
    entries = [
        entry
        for entry in _parse_entries(clone.read_diff_entries(old_commit, new_commit, *_RENAME_OPTIONS))
        if paths is None or entry[1] in paths
    ]
    renames = {source_path: target_path for status, source_path, target_path in entries if status in "RC"}
    # A file that was renamed in one commit and edited in another may be below git's similarity threshold, so
    # follow each deleted path through the log.
    current_paths = {source_path: source_path for status, source_path, _ in entries if status == "D"}
    if current_paths:
        for revisions, is_forward in ((f"{new_commit}..{old_commit}", False), (f"{old_commit}..{new_commit}", True)):
            order_options = ["--topo-order", *["--reverse"] * is_forward]
            log_fields = clone.read_log_entries("--diff-filter=R", *order_options, *_RENAME_OPTIONS, revisions)
            for _, source_path, target_path in _parse_entries(log_fields):
                old_path, new_path = (source_path, target_path) if is_forward else (target_path, source_path)
                current_paths = {
                    path: new_path if current_path == old_path else current_path
                    for path, current_path in current_paths.items()
                }
        existing_files = clone.list_files(new_commit, set(current_paths.values()))
        renames |= {
            path: current_path for path, current_path in current_paths.items() if current_path in existing_files
        }
    return renames


def _parse_entries(fields: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the status letter, source path and target path of each entry of `--name-status -z` in `fields`."""
    field_iterator = iter(fields)
    for field in field_iterator:
        status, source_path = field.strip()[0], next(field_iterator)
        yield status, source_path, next(field_iterator) if status in "RC" else source_path
