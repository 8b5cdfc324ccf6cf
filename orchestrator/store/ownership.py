"""File ownership: each file with unfinished work has exactly one owner."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, exists, insert, or_, select

from orchestrator.domain.issues import FILE_OWNING, Issue
from orchestrator.store.database import split_into_chunks
from orchestrator.store.tables import borrowed_files, file_owners, issues

ProjectFile = tuple[str, str]  # project, path

_RELEASE_IF_UNUSED = delete(file_owners).where(
    file_owners.c.project == bindparam("file_project"),
    file_owners.c.path == bindparam("file_path"),
    ~exists().where(
        issues.c.project == file_owners.c.project,
        issues.c.path == file_owners.c.path,
        or_(*(issues.c.state == state for state in sorted(FILE_OWNING))),
    ),
    ~exists().where(borrowed_files.c.project == file_owners.c.project, borrowed_files.c.path == file_owners.c.path),
)


def get_file(issue: Issue) -> ProjectFile:
    return issue.project, issue.path


def get_owners(connection: Connection, files: Iterable[ProjectFile]) -> dict[ProjectFile, str]:
    requested_files = set(files)
    projects = list({project for project, _ in requested_files})
    owners: dict[ProjectFile, str] = {}
    for chunk in split_into_chunks(list({path for _, path in requested_files})):
        query = select(file_owners).where(file_owners.c.project.in_(projects), file_owners.c.path.in_(chunk))
        owners |= {(project, path): owner for project, path, owner in connection.execute(query)}
    return {file: owner for file, owner in owners.items() if file in requested_files}


def acquire_files(connection: Connection, files: Collection[ProjectFile], owner: str) -> None:
    """Assign `files` to `owner`. The caller must check that no other user owns them, or the primary key is violated."""
    owners = get_owners(connection, files)
    rows = [{"project": file[0], "path": file[1], "owner": owner} for file in files if owners.get(file) != owner]
    if rows:
        connection.execute(insert(file_owners), rows)


def acquire_unowned_files(connection: Connection, files: Collection[ProjectFile], owner: str) -> None:
    acquire_files(connection, set(files) - get_owners(connection, files).keys(), owner)


def rename_files(connection: Connection, renamed_issues: Sequence[Issue], renames: Mapping[str, str]) -> None:
    """Apply `renames` to the files that `renamed_issues` own. A new path that is already owned keeps its owner."""
    old_files: set[ProjectFile] = set()
    for issue in renamed_issues:
        if issue.state not in FILE_OWNING or not issue.assignee:
            continue
        belongs_to_issue = borrowed_files.c.issue_key == issue.key
        extra_paths = set(connection.scalars(select(borrowed_files.c.path).where(belongs_to_issue)))
        old_files |= {(issue.project, path) for path in (issue.path, *extra_paths)}
        new_extra_paths = {renames.get(path, path) for path in extra_paths}
        if new_extra_paths != extra_paths:
            connection.execute(delete(borrowed_files).where(belongs_to_issue))
            rows = [{"issue_key": issue.key, "project": issue.project, "path": path} for path in new_extra_paths]
            connection.execute(insert(borrowed_files), rows)
        new_paths = {renames.get(issue.path, issue.path), *new_extra_paths}
        acquire_unowned_files(connection, {(issue.project, path) for path in new_paths}, issue.assignee)
    if old_files:
        connection.execute(_RELEASE_IF_UNUSED, [{"file_project": file[0], "file_path": file[1]} for file in old_files])


def find_keys_with_extra_locks(connection: Connection, project: str, paths: Collection[str]) -> set[str]:
    """Return the keys of the issues that have an extra file lock on one of `paths`."""
    rows = connection.execute(select(borrowed_files).where(borrowed_files.c.project == project))
    return {row.issue_key for row in rows if row.path in paths}


def lock_extra_files(connection: Connection, issue: Issue, paths: Collection[str], owner: str) -> None:
    acquire_files(connection, {(issue.project, path) for path in paths}, owner)
    belongs_to_issue = borrowed_files.c.issue_key == issue.key
    stored_paths = set(connection.scalars(select(borrowed_files.c.path).where(belongs_to_issue)))
    if rows := [{"issue_key": issue.key, "project": issue.project, "path": path} for path in {*paths} - stored_paths]:
        connection.execute(insert(borrowed_files), rows)


def release_files(connection: Connection, finished_issues: Sequence[Issue]) -> None:
    """Release the flagged and extra files of `finished_issues`, unless another issue still needs them."""
    files = {get_file(issue) for issue in finished_issues}
    for chunk in split_into_chunks([issue.key for issue in finished_issues]):
        is_finished = borrowed_files.c.issue_key.in_(chunk)
        extra_files = connection.execute(select(borrowed_files.c.project, borrowed_files.c.path).where(is_finished))
        files |= {(project, path) for project, path in extra_files}
        connection.execute(delete(borrowed_files).where(is_finished))
    if files:
        connection.execute(_RELEASE_IF_UNUSED, [{"file_project": file[0], "file_path": file[1]} for file in files])
