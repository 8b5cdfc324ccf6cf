"""The fake agent, test suite and scanner with which the benchmarks measure the pipeline without a model.

    python -S fake_commands.py agent|suite|scan LOG_PATH DELAY_SECONDS INJECT_FAILURES

If INJECT_FAILURES is `True`, a fifth of the issues are declined and a tenth of the batches fail their first review,
half of those reviews naming no issue. One issue in 390 breaks a test on its first attempt, which affects about 3%
of patches; half of those test failures name no file.
"""

import json
import os
import re
import sys
import time
from zlib import crc32

START_TIME = time.time()
COMMAND, LOG_PATH = sys.argv[1:3]
DELAY_SECONDS, INJECT_FAILURES = float(sys.argv[3]), sys.argv[4] == "True"


def should_inject_failure(failure_kind, subject_id, probability):
    """Return True with `probability`, determined by a hash of `failure_kind` and `subject_id`."""
    return INJECT_FAILURES and crc32(f"{failure_kind} {crc32(subject_id.encode())}".encode()) / 2**32 < probability


def read_source_files():
    for directory, _, file_names in os.walk("src"):
        for file_name in file_names:
            with open(f"{directory}/{file_name}") as file:
                yield file.name, file.read()


def run_agent(request):
    role, issues = request["role"], request["issues"]
    first_key = issues[0]["key"]
    time.sleep(DELAY_SECONDS)
    if role == "analyze":
        root_cause = "The call goes through a helper that the rule advises against, and nothing relies on that."
        analysis = {"cause": root_cause, "plan": "Call the supported helper with the same arguments.", "tdd": False}
        keys = [issue["key"] for issue in issues]
        decisions = {key: "decline" if should_inject_failure("decline", key, 0.2) else "fix" for key in keys}
        return {"issues": [{"key": key, "decision": decision, **analysis} for key, decision in decisions.items()]}
    if role == "characterize":
        os.makedirs("tests", exist_ok=True)
        with open(f"tests/test_{first_key}_{len(issues)}.py", "w") as file:
            file.write("from src import shop\n\n\ndef test_price():\n    assert shop.price([]) == 0\n")
        return {"tests": [file.name]}
    if role == "develop":
        for path in {issue["path"] for issue in issues}:
            fix_file(path, [issue for issue in issues if issue["path"] == path], request["attempt"])
        return {"summary": "Replaced each flagged call with the supported one."}
    if (
        role == "review_fix"
        and not request["feedback"]
        and should_inject_failure("review", f"{first_key}{len(issues)}", 0.1)
    ):
        keys = [first_key] if should_inject_failure("named", first_key, 0.5) else []
        return {"verdict": "FAIL", "reason": "One call lost an argument.", "suggestions": ["Keep it."], "keys": keys}
    return {"verdict": "PASS", "reason": "It follows the plan, and changes nothing else."}


def fix_file(path, issues, attempt):
    with open(path) as file:
        source = file.read()
    for issue in issues:
        call_suffix = f"{issue['rule'].partition(':')[2]}_{int(issue['key'][1:])}("
        breaks_test = attempt == 1 and should_inject_failure("break", issue["key"], 1 / 390)
        source = source.replace(f"broken_{call_suffix}", f"smell_{call_suffix}")  # in a repair
        source = source.replace(f"smell_{call_suffix}", f"{'broken' if breaks_test else 'clean'}_{call_suffix}")
    with open(path, "w") as file:
        file.write(source)


def run_suite():
    """Write a JUnit report, and return the exit code."""
    test_paths = [os.path.relpath(path) for path in json.loads(os.environ.get("SONAR_TEST_FILES", "[]"))]
    test_cases = []
    if not test_paths:
        time.sleep(DELAY_SECONDS)
        test_paths = [f"tests/{file_name}" for file_name in os.listdir("tests")] if os.path.isdir("tests") else []
        test_cases = [f'<testcase classname="shop" name="test_{index}"/>' for index in range(200)]
        for path in (path for path, source in read_source_files() if "broken_" in source):
            trace = f'File "{path}", line 6' if should_inject_failure("trace", path, 0.5) else "assert 1 == 2"
            failure_xml = f'<failure message="No">{trace}</failure>'
            test_cases[0] = f'<testcase classname="shop" name="test_0">{failure_xml}</testcase>'
    test_cases += [
        f'<testcase classname="{path[:-3].replace("/", ".")}" file="{path}" name="test_price"/>' for path in test_paths
    ]
    with open("report.xml", "w") as report_file:
        report_file.write(f'<testsuite name="shop">{"".join(test_cases)}</testsuite>')
    return int("failure" in test_cases[0])


def run_scanner():
    sarif_results = []
    for path, source in read_source_files():
        line_number, offset = 1, 0
        for match in re.finditer(r"smell_(S\d+)", source):
            line_number, offset = line_number + source.count("\n", offset, match.start()), match.start()
            location_json = f'{{"artifactLocation":{{"uri":"{path}"}},"region":{{"startLine":{line_number}}}}}'
            message_json = '"message":{"text":"Replace this call with the supported one."}'
            sarif_results.append(
                f'{{"ruleId":"{match[1]}",{message_json},"locations":[{{"physicalLocation":{location_json}}}]}}'
            )
    print(
        f'{{"version":"2.1.0","runs":[{{"tool":{{"driver":{{"name":"bench"}}}},"results":[{",".join(sarif_results)}]}}]}}'
    )


def main():
    log_name, exit_code = COMMAND, 0
    if COMMAND == "agent":
        request = json.load(sys.stdin)
        print(json.dumps({**run_agent(request), "cost_usd": 0.001}))
        log_name = "analyst" if request["role"] == "analyze" else COMMAND
    elif COMMAND == "suite":
        exit_code = run_suite()
    else:
        run_scanner()
    with open(LOG_PATH, "a") as log_file:
        log_file.write(f"{log_name} {START_TIME} {time.time()}\n")
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
