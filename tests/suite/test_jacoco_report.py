from orchestrator.checks.suite.coverage.jacoco import parse_report
from orchestrator.checks.suite.file_index import FileIndex

SOURCE = """class Cart { Object run(int a, int b) {
    boolean isEqual = a == b;
    boolean isBlank = name != null && name.isEmpty();
    int larger = a > b ? a : b;
    if (a > 0) reset();
    if (a > 1) { return null; }
    int count = a > 2 ? a : size();
    if (a > 3 || isReady()) {
        return a == b;
    }
}}
"""


def test_partial_line_is_missed_if_its_missed_branch_may_be_a_statement_or_a_call(tmp_path):
    (tmp_path / "Cart.java").write_text(SOURCE)
    report = "target/classes/Cart.class\tCart.java\t1 \t2 3 4 5 6 7 8 9 \t11 \n"
    execution = parse_report(report, FileIndex(tmp_path)).files["Cart.java"]
    assert execution.executed_lines == {1, 2, 3, 4, 9}
    assert execution.missed_lines == {5, 6, 7, 8, 11}
