"""A fake `sonar-scanner` that uploads a protobuf report, and the server endpoints of a local re-scan.

The scanner flags each line of a Python file that has the word TODO, with the line's comment as the message. A line
with the word GLOBAL has a cross-file rule's finding, which only a full scan reports. Each run appends its
`sonar.inclusions` to a log.
"""

from tests.support.sonar_scanner import FakeScanningSonarQube

LOCAL_SCANNER = """\
import fnmatch, http.client, io, os, pathlib, sys, zipfile
properties = dict(argument[2:].split("=", 1) for argument in sys.argv[1:])
with open(os.environ["SONAR_USER_HOME"] + "/scans.log", "a") as log_file:
    print(properties.get("sonar.inclusions", "all"), file=log_file)

def send_request(method, path, body=None):
    connection = http.client.HTTPConnection(properties["sonar.host.url"].removeprefix("http://"))
    connection.request(method, path, body, {"Authorization": "Bearer " + os.environ["SONAR_TOKEN"]})
    if connection.getresponse().status != 200:
        sys.exit("Request failed: " + path)

def encode_field(number, value):  # only for values and lengths below 128
    return bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2, len(value)]) + value

send_request("GET", "/api/v2/analysis/active_rules?projectKey=" + properties["sonar.projectKey"])
patterns = properties.get("sonar.inclusions", "*").split(",")
paths = [path for path in pathlib.Path().rglob("*.py") if any(fnmatch.fnmatch(path, pattern) for pattern in patterns)]
body = io.BytesIO()
with zipfile.ZipFile(body, "w") as archive:
    for reference, path in enumerate(paths, 2):
        text, issues = path.read_text(), b""
        if "CRASH" in text:
            sys.exit("The analyzer crashed.")
        archive.writestr(f"component-{reference}.pb", encode_field(14, os.fsencode(path)))
        if "UNPARSED" in text:
            continue
        for line_number, line in enumerate(text.splitlines(), 1):
            is_global = "GLOBAL" in line and patterns == ["*"]
            if "TODO" in line or is_global:
                rule = (b"pythonsecurity", b"S2076") if is_global else (b"python", b"S1135")
                fields = (*enumerate(rule, 1), (3, line.partition("# ")[2].encode()), (6, encode_field(1, line_number)))
                issue = b"".join(encode_field(*field) for field in fields)
                issues += bytes([len(issue)]) + issue
        archive.writestr(f"issues-{reference}.pb", issues)
        archive.writestr(f"measures-{reference}.pb", b"")
send_request("POST", "/api/ce/submit", b"--boundary\\r\\n\\r\\n" + body.getvalue() + b"\\r\\n--boundary--\\r\\n")
"""


class FakeLocalRescanSonarQube(FakeScanningSonarQube):
    rules_updated_at = "2026-01-01T00:00:00+0000"

    def api_v2_analysis_active_rules(self, params):
        return {}

    def api_qualityprofiles_search(self, params):
        return {"profiles": [{"key": "py-1", "language": "py", "rulesUpdatedAt": self.rules_updated_at}]}

    def api_plugins_installed(self, params):
        return {"plugins": [{"key": "python", "hash": "0123"}]}

    def api_qualitygates_get_by_project(self, params):
        return {"qualityGate": {"name": "Sonar way", "default": True}}

    def api_qualitygates_show(self, params):
        return {"name": params["name"], "conditions": [{"metric": "new_violations", "op": "GT", "error": "0"}]}
