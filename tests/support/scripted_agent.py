"""An `AGENT_CLI=command` agent that follows a script. It tests the pipeline, not the quality of a model's fixes.

    python -S scripted_agent.py SCRIPT LOG

SCRIPT is Python. It may redefine any of the five roles below, and can call the default ones as `default_agent.ROLE`.
By default both reviews return PASS, and `develop` replaces the word `smell` with `clean` on each issue's line.
"""

import json
import os
import sys
import types


def read_file(path):
    with open(path, "rb") as file:
        return file.read().decode()


def write_file(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(text.encode())


def edit_line(issue, old_text, new_text):
    lines = read_file(issue["path"]).split("\n")
    lines[issue["line"] - 1] = lines[issue["line"] - 1].replace(old_text, new_text, 1)
    write_file(issue["path"], "\n".join(lines))


def get_keys(request):
    return [issue["key"] for issue in request["issues"]]


def analyze(request):
    analysis = {"decision": "fix", "cause": "A smell.", "plan": "Clean it.", "tdd": False, "files": []}
    return {"issues": [{"key": key, **analysis} for key in get_keys(request)]}


def review_analysis(request):
    return {"verdict": "PASS", "reason": "The plan fits."}


def characterize(request):
    if "## No test executes these changes" in request["prompt"]:
        return {"tests": []}
    issue = request["issues"][0]
    path = f"tests/sonar_tdd/test_{issue['key'].replace('-', '_')}.py"
    module = issue["path"].removesuffix(".py").replace("/", ".")
    assertion = f"assert {module}.value() == 1 and {module}.V1"  # A use of V1 makes its line count as executed.
    write_file(path, f"import {module}\n\n\ndef test_current_behaviour():\n    {assertion}\n")
    return {"tests": [path]}


def develop(request):
    for issue in request["issues"]:
        edit_line(issue, "smell", "clean")
    return {"summary": "Cleaned."}


def review_fix(request):
    return {"verdict": "PASS", "reason": "The change follows the plan."}


if __name__ == "__main__":
    script_path, log_path = sys.argv[1:]
    request = json.load(sys.stdin)
    with open(log_path, "a") as file:
        file.write(json.dumps({**request, "cwd": os.getcwd()}) + "\n")
    default_agent = types.SimpleNamespace(**globals())
    exec(read_file(script_path))
    try:
        print(json.dumps(globals()[request["role"]](request)))
    except NameError as error:
        # Record the NameError, which a test could not otherwise distinguish from an expected failed attempt.
        write_file(f"{log_path}.error", repr(error))
        raise
