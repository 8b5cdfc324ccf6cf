"""A SCAN_COMMAND for tests: each `smell` in a Python file is a finding of the rule SMELL, and `stink` of STINK."""

import json
import os

results = []
for directory, subdirectories, file_names in os.walk("."):
    subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
    for path in (os.path.join(directory, name)[2:] for name in file_names if name.endswith(".py")):
        with open(path, errors="replace") as file:
            for line_number, line in enumerate(file, 1):
                location = {"artifactLocation": {"uri": path}, "region": {"startLine": line_number}}
                for word in ("smell", "stink"):
                    finding = {"ruleId": word.upper(), "message": {"text": f"A {word}."}}
                    results += [{**finding, "locations": [{"physicalLocation": location}]}] * line.count(word)
print(json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "nose"}}, "results": results}]}))
