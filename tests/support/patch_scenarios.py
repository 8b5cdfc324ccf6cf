"""Workspaces with finished patches, shared by the tests of `apply`, `checkout` and `sync`."""

from tests.support.harness import create_issue

SOURCE = "".join(
    f'V{line_number} = "{"smell" if line_number % 10 == 5 else line_number}"\n' for line_number in range(1, 31)
)  # issues on lines 5, 15 and 25
ORIGINAL_SOURCE = "".join(
    f'V{line_number} = "{"smell" if line_number == 5 else line_number}"\n' for line_number in range(1, 21)
)
FIXED_SOURCE = ORIGINAL_SOURCE.replace("smell", "clean")
LOCAL_EDIT = "LOCAL = 1\n"


def get_fixed_source(*line_numbers):
    source = SOURCE
    for line_number in line_numbers:
        source = source.replace(f'V{line_number} = "smell"', f'V{line_number} = "clean"')
    return source


def create_three_patch_harness(create_harness):
    """Return a harness with three DONE patches: a5, a15 (which depends on a5) and b5."""
    harness = create_harness({"a.py": SOURCE, "b.py": SOURCE}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("a5", "a.py", 5), create_issue("a15", "a.py", 15), create_issue("b5", "b.py", 5))
    harness.run_sonar("run", "--all")
    return harness


def create_approved_patch_harness(create_harness):
    """Return a harness with one approved patch, which changes line 5 of a.py and of lib/b.py."""
    harness = create_harness({"a.py": ORIGINAL_SOURCE, "lib/b.py": ORIGINAL_SOURCE, "notes.txt": "notes\n"})
    harness.add_issues(create_issue("a5", "a.py", 5))
    harness.set_agent_script("""
        def analyze(request):
            reply = default_agent.analyze(request)
            reply["issues"][0]["files"] = ["lib/b.py"]
            return reply
        def develop(request):
            is_retry = os.path.exists(os.path.join(os.path.dirname(script_path), "retried"))
            word = "fresh" if is_retry else "clean"
            for path in ("a.py", "lib/b.py"):
                write_file(path, read_file(path).replace("smell", word))
            return {"summary": "Cleaned."}
    """)
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "a5")
    return harness
