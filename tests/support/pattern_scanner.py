"""A SCAN_COMMAND for tests. Its argument is JSON that maps a rule to a message and a regular expression.

The expression is searched for in `PATH:LINE_TEXT`, for each line of each Java and Python file.
"""

import json
import re
import sys
from pathlib import Path

results = [
    {"ruleId": rule, "message": {"text": message}, "locations": [{"physicalLocation": location}]}
    for path in sorted([*Path().glob("[!.]*/**/*.java"), *Path().glob("[!.]*/**/*.py")])
    for line_number, line in enumerate(path.read_text().splitlines(), 1)
    for location in [{"artifactLocation": {"uri": str(path)}, "region": {"startLine": line_number}}]
    for rule, (message, pattern) in json.loads(sys.argv[1]).items()
    if re.search(pattern, f"{path}:{line}")
]
print(json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "patterns"}}, "results": results}]}))
