"""Tests `rebase_batches` on real git objects. Each character of a test string represents one line of a file."""

from dataclasses import replace

import pytest

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State, hash_line
from orchestrator.git import patches
from orchestrator.git.clone import Clone
from orchestrator.git.patches import FileVersion
from orchestrator.git.rebase import rebase_batches
from orchestrator.git.repository import Repository
from tests.support.harness import CliHarness, create_issue

MERGED, CONFLICT = "merged", "conflict"


def encode_lines(characters):
    return "".join(f"{character * 8}\n" for character in characters).encode()


def create_clone(directory):
    harness = CliHarness(directory, {"README": "Text.\n"})
    clone = Clone(directory / "clone", Repository(harness.repository, str(harness.repository), None))
    return clone, clone.fetch_base()


@pytest.fixture(scope="module")
def clone_and_root_commit(tmp_path_factory):
    return create_clone(tmp_path_factory.mktemp("rebase"))


def commit_files(clone, parent_commit, files):
    with clone.open_index(parent_commit) as index:
        index.write_files(
            {path: content and FileVersion.from_content("100644", content, 40) for path, content in files.items()}
        )
        return clone.create_commit(index.write_tree(), parent_commit)


def create_batch(clone_and_root_commit, old_content, new_content, path="a.py"):
    """Return an approved batch from `old_content` to `new_content`, with an issue on the first changed line."""
    clone, root_commit = clone_and_root_commit
    base_commit = commit_files(clone, root_commit, {path: old_content})
    patch = clone.create_patch(base_commit, commit_files(clone, base_commit, {path: new_content}))
    line = patches.parse_patch(patch)[0].edits[0].old_line
    issue = create_issue("k", path, line, line_hash=hash_line(old_content.splitlines()[line - 1]))
    fields = {
        "base": base_commit,
        "patch": patch,
        "paths": (path,),
        "digest": patches.compute_digest(patch),
        "sequence": 1,
    }
    return Batch(id="batch", project="shop", owner="A", state=State.APPROVED, issues=(issue,), **fields)


def get_rebase_result(clone, batch, commit, path="a.py"):
    result = rebase_batches(clone, [batch], commit)
    if not result.open_batches:
        return MERGED if result.merged_batches else CONFLICT
    assert result.open_batches[0].digest == batch.digest
    content = clone.read_files(clone.apply_patches(commit, [result.open_batches[0].patch]), [path])[path]
    return "".join(line[0] for line in content.decode().splitlines())


@pytest.mark.parametrize(
    ("old_lines", "new_lines", "base_versions", "expected_result"),
    [
        pytest.param("abScd", "abCcd", ["axSyd"], "axCyd", id="adjacent lines edited"),
        pytest.param("abScd", "abCcd", ["axCyd"], MERGED, id="merged with adjacent edits"),
        pytest.param("abScd", "abCcd", ["abXcd"], CONFLICT, id="line rewritten"),
        pytest.param("abScd", "abCcd", ["abCcd", "abXcd"], MERGED, id="merged then rewritten"),
        pytest.param("abScd", "abCcd", ["abCcd", "abSyd"], "abCyd", id="reverted with an adjacent edit"),
        pytest.param("abScd", "abCcd", ["abCcd", "abScd", "abXcd"], CONFLICT, id="reverted then rewritten"),
        pytest.param("aSbcdefg", "aCbcdefg", ["cdefgaSb"], "cdefgaCb", id="code moved"),
        pytest.param("aSbcdefg", "aCbcdefg", ["cdefgaCb"], MERGED, id="merged and moved"),
        pytest.param("aSbcdefg", "aCbcdefg", ["aXbcdeSfg"], CONFLICT, id="old line occurs elsewhere"),
        pytest.param("S...S...S...", "C...S...S...", ["S...C...S..."], "C...C...S...", id="duplicate fixed"),
        pytest.param("S...S...S...", "S...C...S...", ["C...C...S..."], MERGED, id="merged with a duplicate"),
        pytest.param("S...S...S...", "S...C...S...", ["xS...S...S..."], "xS...C...S...", id="duplicates shifted"),
        pytest.param("aSSb", "aSb", ["xaSb"], MERGED, id="one of two equal lines deleted"),
        pytest.param("abScd", "abcd", ["abXcd"], CONFLICT, id="deleted line rewritten"),
        pytest.param("abScd", "abcd", ["abyd"], MERGED, id="deletion merged with an adjacent edit"),
        pytest.param("aSbcdefg", "abcdefg", ["cdefgaSb"], "cdefgab", id="deleted line moved"),
        pytest.param("abcd", "abNcd", ["abyd"], "abNyd", id="insertion beside an edit"),
        pytest.param("abcd", "abNcd", ["aNcd"], MERGED, id="insertion merged beside a deletion"),
        pytest.param("abcd", "abNcd", ["abXcd"], CONFLICT, id="two insertions at one position"),
        pytest.param("abcde", "abNcde", ["abNcde", "abe"], MERGED, id="insertion deleted with its flagged line"),
        pytest.param("abcde", "abNcde", ["abNcde", "axcde"], "axNcde", id="insertion reverted with an adjacent edit"),
        pytest.param("aSTb", "aCDb", ["aCDb", "aSDb"], "aCDb", id="flagged line reverted"),
        pytest.param("aSbc", "aCbcN", ["aCbcN", "aCbc"], MERGED, id="added helper removed later"),
    ],
)
def test_patch_status_depends_only_on_its_own_lines(
    clone_and_root_commit, old_lines, new_lines, base_versions, expected_result
):
    clone, _ = clone_and_root_commit
    batch = create_batch(clone_and_root_commit, encode_lines(old_lines), encode_lines(new_lines))
    commit = batch.base
    for version_lines in base_versions:
        commit = commit_files(clone, commit, {"a.py": encode_lines(version_lines)})

    assert get_rebase_result(clone, batch, commit) == expected_result


def test_reindented_revert_is_not_merged(clone_and_root_commit):
    clone, _ = clone_and_root_commit
    batch = create_batch(clone_and_root_commit, b"a\nx = 1\nb\n", b"a\nx = 2\nb\n")
    merge_commit = commit_files(clone, batch.base, {"a.py": b"a\nx = 2\nb\n"})
    revert_commit = commit_files(clone, merge_commit, {"a.py": b"a\nif a:\n    x = 1\nb\n"})

    assert get_rebase_result(clone, replace(batch, state=State.MERGED, base=merge_commit), revert_commit) == CONFLICT


@pytest.mark.parametrize("later_content", [encode_lines("abXcd"), None], ids=["rewritten", "deleted"])
def test_merged_patch_stays_merged_after_its_lines_are_rewritten_or_its_file_is_deleted(
    clone_and_root_commit, later_content
):
    clone, _ = clone_and_root_commit
    batch = create_batch(clone_and_root_commit, encode_lines("abScd"), encode_lines("abCcd"))
    merge_commit = commit_files(clone, batch.base, {"a.py": encode_lines("abCcd")})
    later_commit = commit_files(clone, merge_commit, {"a.py": later_content})

    assert get_rebase_result(clone, replace(batch, state=State.MERGED, base=merge_commit), later_commit) == MERGED


def test_merged_patch_stays_merged_in_a_clone_that_lacks_its_history(clone_and_root_commit, tmp_path):
    batch = replace(
        create_batch(clone_and_root_commit, encode_lines("uvSwx"), encode_lines("uvCwx")), state=State.MERGED
    )
    clone, root_commit = create_clone(tmp_path)
    rewrite_commit, revert_commit = (
        commit_files(clone, root_commit, {"a.py": encode_lines(lines)}) for lines in ("uvXwx", "uvSwx")
    )

    assert (get_rebase_result(clone, batch, rewrite_commit), get_rebase_result(clone, batch, revert_commit)) == (
        MERGED,
        "uvCwx",
    )


def test_edit_merged_and_then_reverted_on_the_base_is_restored_to_the_patch(clone_and_root_commit):
    clone, _ = clone_and_root_commit
    batch = create_batch(clone_and_root_commit, encode_lines("aSbcTd"), encode_lines("aCbcDd"))
    first_edit_commit = commit_files(clone, batch.base, {"a.py": encode_lines("aCbcTd")})
    (reduced_batch,) = rebase_batches(clone, [batch], first_edit_commit).open_batches
    second_edit_commit = commit_files(clone, first_edit_commit, {"a.py": encode_lines("aSbcDd")})

    assert get_rebase_result(clone, replace(reduced_batch, base=first_edit_commit), second_edit_commit) == "aCbcDd"


@pytest.mark.parametrize("path", ["src/b.py", 'a "naïve" name.py', "two words.py"])
def test_patch_follows_a_rename_and_a_later_rewrite_of_the_file(clone_and_root_commit, path):
    clone, _ = clone_and_root_commit
    batch = create_batch(clone_and_root_commit, encode_lines("aSbcdefg"), encode_lines("aCbcdefg"), "é.py")
    rename_commit = commit_files(clone, batch.base, {"é.py": None, path: encode_lines("aSbcdefg")})
    rewrite_commit = commit_files(clone, rename_commit, {path: encode_lines("aSuvwxyz")})

    assert get_rebase_result(clone, batch, rewrite_commit, path) == "aCuvwxyz"


def test_patch_is_rebased_in_a_clone_that_lacks_its_base(clone_and_root_commit, tmp_path):
    batch = create_batch(clone_and_root_commit, encode_lines("abcdSefgh"), encode_lines("abcdCefgh"))
    clone, root_commit = create_clone(tmp_path)
    rebase_results = [
        get_rebase_result(clone, batch, commit_files(clone, root_commit, {"a.py": encode_lines(version_lines)}))
        for version_lines in ("xabcdSefgh", "xabcdCefgh", "xabcdXefghC")
    ]

    assert rebase_results == ["xabcdCefgh", MERGED, CONFLICT]


def test_crlf_and_a_missing_final_newline_are_preserved(clone_and_root_commit):
    clone, _ = clone_and_root_commit
    batch = create_batch(clone_and_root_commit, b"a\r\nb\r\nold", b"a\r\nb\r\nnew")
    commit = commit_files(clone, batch.base, {"a.py": b"a\r\nc\r\nold"})
    (rebased_batch,) = rebase_batches(clone, [batch], commit).open_batches

    assert clone.read_files(clone.apply_patches(commit, [rebased_batch.patch]), ["a.py"]) == {"a.py": b"a\r\nc\r\nnew"}


def test_same_change_at_another_location_has_another_digest(clone_and_root_commit):
    first_batch, second_batch = (
        create_batch(clone_and_root_commit, encode_lines("S...S..."), encode_lines(new_lines))
        for new_lines in ("C...S...", "S...C...")
    )

    assert patches.hash_changed_lines(first_batch.patch) == patches.hash_changed_lines(second_batch.patch)
    assert first_batch.digest != second_batch.digest
