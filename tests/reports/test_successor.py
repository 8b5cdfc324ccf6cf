"""The prompt and the reports of a patch that replaces a rejected patch."""

from tests.support.harness import create_issue, generate_module


def test_prompt_and_report_08_start_with_the_rejection_reason_and_commands_include_the_digest(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py"))
    harness.run_sonar("run", "--all")
    harness.run_sonar("reject", "a1", "--reason", "Name it fresh.")
    harness.run_sonar("retry", "a1")
    harness.set_agent_script("""
        def develop(request):
            edit_line(request["issues"][0], "smell", "fresh")
            return {"summary": "Renamed."}
    """)
    harness.run_sonar("run")

    task = harness.get_agent_requests("develop")[-1]["prompt"].partition("# Task: ")[2]
    assert "Name it fresh." in task.split("\n## ")[1]
    report = harness.read_report("a1", 8)
    assert report.index("Name it fresh.") < report.index("Regression risk: medium")
    assert "attempt 1" not in report
    [digest] = {batch.digest for batch in harness.get_batches() if batch.state == "DONE"}
    assert f"sonar approve a1 --patch {digest[:12]}\n" in report
    assert f"sonar approve a1 --patch {digest[:12]}\n" in harness.run_sonar("diff", "a1").stderr
