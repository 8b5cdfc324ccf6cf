"""Extends the fake SonarQube with the endpoints that only the MCP server calls."""

import html

from tests.support.sonarqube import CREATION_DATE, FakeSonarQube, SonarQubeResponse

CART_SOURCE = 'def total(items):\r\n    unused = 1 < 2 & "장바구니"\r\n    return sum(items)\r\n'
CHANGELOG_ENTRY = {
    "user": "member-1",
    "userName": "Member 1",
    "creationDate": CREATION_DATE,
    "diffs": [{"key": "severity", "oldValue": "MINOR", "newValue": "MAJOR"}],
}


class FakeSonarQubeWithReadApi(FakeSonarQube):
    def __init__(self, **options):
        super().__init__(**options)
        self.hotspots, self.sources, self.measures = [], {}, {}
        self.has_pull_requests = True

    def add_hotspot(self, project, path, *, status="TO_REVIEW", line=1):
        self.add_file(project, path)
        hotspot = {
            "key": f"HS{len(self.hotspots):08d}",
            "component": f"{project}:{path}",
            "project": project,
            "securityCategory": "weak-cryptography",
            "vulnerabilityProbability": "MEDIUM",
            "status": status,
            "line": line,
            "message": "Make sure that this generator is safe here.",
            "creationDate": CREATION_DATE,
            "updateDate": CREATION_DATE,
            "ruleKey": "python:S2245",
        }
        self.hotspots.append(hotspot)
        return hotspot

    def api_components_search(self, params):
        if self.is_cloud and "organization" not in params:
            raise SonarQubeResponse(400, "The 'organization' parameter is missing")
        keys = [key for key in sorted(self.projects) if params.get("q", "").lower() in key.lower()]
        page, paging = self.paginate_items([{"key": key, "name": key, "qualifier": "TRK"} for key in keys], params)
        return {"paging": paging, "components": page}

    def api_components_tree(self, params):
        response = super().api_components_tree(params)
        if "q" in params:
            files = [component for component in response["components"] if component["qualifier"] != "DIR"]
            response["components"] = [file for file in files if params["q"] in file["name"]]
        return response

    def api_project_pull_requests_list(self, params):
        project = self.get_project(params["project"])
        if not self.has_pull_requests:
            raise SonarQubeResponse(404, "Unknown url : /api/project_pull_requests/list")
        status = {"qualityGateStatus": "ERROR", "bugs": 1, "vulnerabilities": 0, "codeSmells": 2}
        defaults = {"title": "Tidy", "branch": "tidy", "base": "main", "status": status, "analysisDate": CREATION_DATE}
        return {"pullRequests": [defaults | {"key": key} for key in project.pull_requests]}

    def api_qualitygates_project_status(self, params):
        self.get_branch(params["projectKey"], params)
        coverage_condition = {
            "metricKey": "new_coverage",
            "comparator": "LT",
            "errorThreshold": "80",
            "actualValue": "50.0",
        }
        conditions = [coverage_condition | {"status": "ERROR"}, {"metricKey": "new_bugs", "status": "OK"}]
        return {"projectStatus": {"status": "ERROR", "conditions": conditions}}

    def api_metrics_search(self, params):
        metrics = [
            {"key": "coverage", "name": "Coverage", "type": "PERCENT", "domain": "Coverage"},
            {"key": "ncloc", "name": "Lines of Code", "type": "INT", "domain": "Size"},
        ]
        return {"metrics": metrics, "total": len(metrics), "p": 1, "ps": 500}

    def api_measures_component(self, params):
        return {"component": self._add_measures(self.api_components_show(params)["component"], params)}

    def api_measures_component_tree(self, params):
        response = super().api_components_tree(params)
        return response | {
            "components": [self._add_measures(component, params) for component in response["components"]]
        }

    def _add_measures(self, component, params):
        def serialize_measure(metric, value):
            if not metric.startswith("new_"):
                return {"metric": metric, "value": value}
            period = {"index": 1, "value": value}
            return {"metric": metric} | ({"periods": [period]} if self.is_cloud else {"period": period})

        metric_keys, values_by_metric = params["metricKeys"].split(","), self.measures.get(component["key"], {})
        measures = [
            serialize_measure(metric, value) for metric, value in values_by_metric.items() if metric in metric_keys
        ]
        return component | {"measures": measures}

    def api_issues_changelog(self, params):
        self._get_issue(params["issue"])
        return {"changelog": [CHANGELOG_ENTRY]}

    def api_sources_issue_snippets(self, params):
        issue = self._get_issue(params["issueKey"])
        if "textRange" not in issue:
            return None
        key, project = issue["component"], issue["project"]
        component = {"key": key, "path": key.removeprefix(f"{project}:"), "project": project}
        return {key: {"component": component, "sources": self.api_sources_lines({"key": key})["sources"]}}

    def api_sources_raw(self, params):
        self.api_components_show(params | {"component": params["key"]})
        return self.sources[params["key"]]

    def api_sources_lines(self, params):
        line_coverage = {1: {"lineHits": 1, "conditions": 2, "coveredConditions": 1}, 2: {"lineHits": 0}}
        return {
            "sources": [
                {"line": line_number, "code": f'<span class="k">{html.escape(code)}</span>', "isNew": False}
                | line_coverage.get(line_number, {})
                for line_number, code in enumerate(self.api_sources_raw(params).splitlines(), 1)
            ]
        }

    def api_duplications_show(self, params):
        project = self.get_project_key(params["key"])
        keys = {"1": params["key"], "2": f"{project}:web/page.py"}
        blocks = [{"from": 1, "size": 3, "_ref": "1"}, {"from": 11, "size": 3, "_ref": "2"}]
        files = {ref: {"key": key, "project": project} for ref, key in keys.items()}
        return {"duplications": [{"blocks": blocks}], "files": files}

    def api_hotspots_search(self, params):
        accepts_project = not self.is_cloud and self.is_at_least_version(10, 2)
        accepts_project_key = self.is_cloud or not self.is_at_least_release(2026, 6)
        key = (accepts_project and params.get("project")) or (accepts_project_key and params.get("projectKey"))
        if not key:
            raise SonarQubeResponse(
                400, "A value must be provided for either parameter 'project' or parameter 'hotspots'"
            )
        self.get_branch(key, params)
        files = {f"{key}:{path}" for path in params["files"].split(",")} if "files" in params else None
        hotspots = [
            hotspot
            for hotspot in self.hotspots
            if hotspot["project"] == key
            and hotspot["status"] == params.get("status", hotspot["status"])
            and (files is None or hotspot["component"] in files)
        ]
        page, paging = self.paginate_items(hotspots, params, has_result_limit=True)
        return {"paging": paging, "hotspots": page, "components": []}

    def api_hotspots_show(self, params):
        hotspot = next((candidate for candidate in self.hotspots if candidate["key"] == params["hotspot"]), None)
        if not hotspot:
            raise SonarQubeResponse(404, f"Hotspot '{params['hotspot']}' does not exist")
        rule_fields = ("securityCategory", "vulnerabilityProbability")
        key, project, text_range = hotspot["component"], hotspot["project"], {"startLine": 1, "endLine": 1}
        return {name: value for name, value in hotspot.items() if name not in (*rule_fields, "ruleKey")} | {
            "component": {"key": key, "path": key.removeprefix(f"{project}:")},
            "project": {"key": project},
            "rule": {
                "key": hotspot["ruleKey"],
                "name": "Weak generator",
                **{name: hotspot[name] for name in rule_fields},
            },
            "textRange": text_range,
            "flows": [{"locations": [{"component": key, "textRange": text_range, "msg": "Here"}]}],
            "changelog": [CHANGELOG_ENTRY],
        }

    def _get_issue(self, key):
        for project in self.projects.values():
            for branch in (*project.branches.values(), *project.pull_requests.values()):
                for issue in (issue for issues in branch.issues.values() for issue in issues):
                    if issue["key"] == key:
                        return issue
        raise SonarQubeResponse(404, f"Issue with key '{key}' does not exist")


def add_sample_project(server, key="com.example:shop"):
    """Add a project with data for every endpoint. Its default `key` contains a colon, like those from Maven."""
    flows = [{"locations": [{"component": f"{key}:web/page.py", "msg": "Called here"}]}]
    server.add_issue(key, "src/cart.py", line=2, key="CART-1", hash="a" * 32, flows=flows, tags=["unused"])
    server.add_issue(key, "src/cart.py", line=3, rule="python:S930", severity="BLOCKER", type="BUG")
    server.add_issue(key, "src/cart_old.py", severity="MINOR", author="member-1")
    server.add_issue(key, "web/page.py")
    server.add_issue(key, "setup.py")
    server.add_issue(key, "", line=None, key="ON-PROJECT")
    server.close_issue(server.add_issue(key, "src/cart.py", line=9))
    server.add_issue(key, "src/new.py", pull_request="7")
    server.add_hotspot(key, "src/cart.py")
    server.add_hotspot(key, "web/page.py")
    server.add_hotspot(key, "src/cart.py", status="REVIEWED")
    sections = [
        {"key": "how_to_fix", "content": f"<p>In {name}</p>", "context": {"key": name.lower(), "displayName": name}}
        for name in ("Django", "Flask")
    ]
    server.add_rule("python:S1481", "Unused variables", descriptionSections=sections, sysTags=["unused"])
    server.add_rule("python:S2245", "Weak generator", "<p>It can be guessed.</p>")
    server.sources[f"{key}:src/cart.py"] = CART_SOURCE
    server.measures = {
        key: {"ncloc": "120", "sqale_index": "35", "coverage": "71.5", "new_coverage": "50.0", "new_bugs": "1"},
        f"{key}:src/cart.py": {"coverage": "50.0", "duplicated_lines": "3", "ncloc": "3"},
        f"{key}:web/page.py": {"coverage": "9.0", "duplicated_lines": "12"},
        f"{key}:setup.py": {"coverage": "100.0", "duplicated_lines": "0"},
    }
    return key
