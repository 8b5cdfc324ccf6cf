"""The three-way merge that `apply` uses to preserve local edits."""

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.git.line_merge import merge_lines


@given(st.lists(st.tuples(st.sampled_from(["none", "local", "incoming"]), st.integers(0, 2)), max_size=12))
def test_merge_keeps_local_and_incoming_edits_to_different_lines(edits):
    def build_content(*sides):
        return "".join(
            "".join(f"{side} {index} {line_index}\n" for line_index in range(line_count))
            if side in sides
            else f"base {index}\n"
            for index, (side, line_count) in enumerate(edits)
        ).encode()

    merge_result = merge_lines(build_content(), build_content("local"), build_content("incoming"))

    assert (merge_result.content, merge_result.has_conflicts) == (build_content("local", "incoming"), False)
