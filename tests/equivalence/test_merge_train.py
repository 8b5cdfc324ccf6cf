import shutil

import pytest

from tests.support.executables import require_executable
from tests.support.harness import create_issue

JAVA_SOURCE = "public class {0} {{\n    public int count() {{\n        int smell = 1; return smell;\n    }}\n}}\n"
AGENT_SCRIPT = """
    def develop(request):
        for issue in request["issues"]:
            source = read_file(issue["path"]).replace("smell", "clean")
            write_file(issue["path"], source.replace("public int", "int") if issue["key"] == "narrowed" else source)
        return {"summary": "Renamed."}
"""


@pytest.mark.slow
def test_merge_train_records_equivalence_and_api_changes(create_harness):
    require_executable("javac")
    harness = create_harness(
        {
            "Cart.java": JAVA_SOURCE.format("Cart"),
            "Stock.java": JAVA_SOURCE.format("Stock").replace("count", "size"),
            "Other.java": JAVA_SOURCE.format("Other"),
            "a.py": "def f():\n    smell = 1\n    return smell\n",
        },
        TEST_COMMAND="javac -J-XX:TieredStopAtLevel=1 -g -d target/classes *.java",
        SCAN_COMMAND=None,
        ISSUES_PER_BATCH=1,
    )
    harness.set_agent_script(AGENT_SCRIPT)
    harness.add_issues(
        create_issue("java", "Cart.java", 3),
        create_issue("narrowed", "Stock.java", 3),
        create_issue("python", "a.py", 2),
    )
    harness.run_sonar("run", "--all")
    # Without the stored class files, the next merge train has to compile the code before its patches.
    shutil.rmtree(next(harness.directory.glob("cache/**/builds")))
    harness.add_issues(create_issue("later", "Other.java", 3))
    harness.run_sonar("run", "--all")

    assert {
        batch.keys[0]: (batch.evidence_level, [api_change.member for api_change in batch.evidence.api_changes])
        for batch in harness.get_batches()
    } == {
        "java": ("equivalent", []),
        "narrowed": ("unknown", ["Stock.size"]),
        "python": ("equivalent", []),
        "later": ("equivalent", []),
    }
