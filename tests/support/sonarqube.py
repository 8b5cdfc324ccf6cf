"""A fake SonarQube server, with the limits and the silent failures of the real server.

    with FakeSonarQube(version="9.9.8", latency=0.05) as server:
        server.add_issue("shop", "src/cart.py", line=3, rule="python:S1481")
        SonarQube(server.url, server.token)

The method `api_issues_search(self, params)` handles `api/issues/search`, so a subclass adds an endpoint by adding a
method. The method returns a dict (JSON), a str (plain text) or None (204), or raises `SonarQubeResponse`.
"""

import base64
import json
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from urllib.parse import parse_qsl, urlsplit

from tests.support.fake_server import FakeServer, Response

MAX_SEARCH_RESULTS = 10_000
CREATION_DATE = "2026-01-09T07:12:13+0000"
_MAX_URL_CHARACTERS = 8000  # the limit of a typical reverse proxy
_IMPACT_SEVERITIES = {"BLOCKER": "HIGH", "CRITICAL": "HIGH", "MAJOR": "MEDIUM", "MINOR": "LOW", "INFO": "LOW"}
_QUALITIES_BY_TYPE = {"CODE_SMELL": "MAINTAINABILITY", "BUG": "RELIABILITY", "VULNERABILITY": "SECURITY"}
# Maps the name of a filter or facet to a function that returns an issue's values for it.
_FILTER_GETTERS = {
    "issues": lambda issue: [issue["key"]],
    "severities": lambda issue: [issue["severity"]],
    "types": lambda issue: [issue["type"]],
    "rules": lambda issue: [issue["rule"]],
    "statuses": lambda issue: [issue["status"]],
    "resolutions": lambda issue: [issue.get("resolution")],
    "tags": lambda issue: issue["tags"],
    "author": lambda issue: [issue["author"]],
    "files": lambda issue: [issue["component"].removeprefix(issue["project"] + ":")],
    "directories": lambda issue: [_FILTER_GETTERS["files"](issue)[0].rpartition("/")[0] or "/"],
    "issueStatuses": lambda issue: [issue["issueStatus"]],
    "impactSeverities": lambda issue: [impact["severity"] for impact in issue["impacts"]],
    "impactSoftwareQualities": lambda issue: [impact["softwareQuality"] for impact in issue["impacts"]],
}
_FILTER_MIN_VERSIONS = {"issueStatuses": (10, 4), "impactSeverities": (10, 2), "impactSoftwareQualities": (10, 2)}
_COMMUNITY_BUILD_RELEASES = {(2026, 2): (26, 2), (2026, 6): (26, 10)}


class SonarQubeResponse(Response):
    """A response whose body is SonarQube's error object with `message`, or else `body`."""

    def __init__(self, status, message=None, *, body=b"", headers=None):
        super().__init__(status, json.dumps({"errors": [{"msg": message}]}) if message else body, headers=headers)


class Parameters(dict):
    """A request's parameters. `get_all` returns every value of a repeated parameter."""

    def __init__(self, pairs):
        super().__init__(pairs)
        self._pairs = pairs

    def get_all(self, name):
        return [value for key, value in self._pairs if key == name]


@dataclass
class Branch:
    components: dict = field(default_factory=dict)  # files and directories by key
    issues: dict = field(default_factory=lambda: defaultdict(list))  # by component key
    analysed_at: str | None = CREATION_DATE


@dataclass
class Project:
    key: str
    main_branch: str = "main"
    is_browsable: bool = True
    branches: dict = field(default_factory=dict)
    pull_requests: dict = field(default_factory=dict)


class FakeSonarQube(FakeServer):
    def __init__(self, *, version="2025.1.0", cloud=False, latency=0.0, prefix="", token="squ_test", tls_context=None):
        super().__init__(tls_context=tls_context)
        self.url += prefix
        self.version, self.is_cloud, self.latency, self.token = version, cloud, latency, token
        self.organization = "example-org" if cloud else None
        self.projects, self.rules = {}, {}
        self.requests = []  # (method, path, params)
        self.before_request = lambda path, params: None  # may raise a `Response`, or modify issues during a search
        self._context_path = prefix
        self._issue_count = 0
        self._search_cache, self._json_cache = {}, {}

    def get_settings(self, project_key=None):
        values_by_suffix = {
            "URL": self.url,
            "TOKEN": self.token,
            "PROJECT_KEY": project_key,
            "ORGANIZATION": self.organization,
        }
        return {f"SONARQUBE_{suffix}": value for suffix, value in values_by_suffix.items() if value}

    def is_at_least_version(self, *min_version):
        return self.is_cloud or tuple(int(part) for part in self.version.split(".")[:2]) >= min_version

    def is_at_least_release(self, year, release_number):
        """Compare `self.version` with a Server release since 2025. Community Build numbers have a two-digit year."""
        major, minor = (int(part) for part in self.version.split(".")[:2])
        if self.is_cloud or major > 2000:
            return self.is_cloud or (major, minor) >= (year, release_number)
        return (major, minor) >= _COMMUNITY_BUILD_RELEASES[year, release_number]

    # Test data

    def add_project(self, key, **options):
        project = self.projects.setdefault(key, Project(key, **options))
        project.branches.setdefault(project.main_branch, Branch())
        return project

    def add_file(self, project_key, path, *, branch=None, pull_request=None, qualifier="FIL"):
        """Add `path` and its parent directories to `project_key`, and return the `Branch` that contains them."""
        project = self.projects.get(project_key) or self.add_project(project_key)
        branches = project.pull_requests if pull_request else project.branches
        branch_name = pull_request or branch or project.main_branch
        target_branch = branches.get(branch_name) or branches.setdefault(branch_name, Branch())
        while path and (key := f"{project_key}:{path}") not in target_branch.components:
            directory, _, name = path.rpartition("/")
            target_branch.components[key] = {"key": key, "name": name, "qualifier": qualifier, "path": path}
            path, qualifier = directory, "DIR"
        return target_branch

    def add_issue(self, project_key, path, *, line=1, rule="python:S1481", severity="MAJOR", type="CODE_SMELL",
                  branch=None, pull_request=None, qualifier="FIL", **fields):  # fmt: skip
        """Add an issue and return it. `fields` use the API's names, such as key, message, hash and creationDate."""
        target_branch = self.add_file(project_key, path, branch=branch, pull_request=pull_request, qualifier=qualifier)
        self._issue_count += 1
        issue = {
            "key": f"AZ{self._issue_count:018d}",
            "rule": rule,
            "severity": severity,
            "component": f"{project_key}:{path}" if path else project_key,
            "project": project_key,
            "flows": [],
            "status": "OPEN",
            "message": "Remove this unused local variable.",
            "effort": "5min",
            "debt": "5min",
            "author": "",
            "tags": [],
            "creationDate": CREATION_DATE,
            "updateDate": CREATION_DATE,
            "type": type,
            "scope": "MAIN",
            "quickFixAvailable": False,
            "messageFormattings": [],
        }
        if line:
            issue |= {"line": line, "textRange": {"startLine": line, "endLine": line, "startOffset": 0, "endOffset": 1}}
        if self.is_at_least_version(10, 2):
            impact = {"softwareQuality": _QUALITIES_BY_TYPE[type], "severity": _IMPACT_SEVERITIES[severity]}
            issue |= {"cleanCodeAttribute": "CLEAR", "cleanCodeAttributeCategory": "INTENTIONAL", "impacts": [impact]}
        if self.is_at_least_version(10, 4):
            issue["issueStatus"] = "OPEN"
        issue |= fields
        target_branch.issues[issue["component"]].append(issue)
        self._search_cache = {}
        return issue

    def close_issue(self, issue):
        issue |= {"status": "CLOSED", "resolution": "FIXED"}
        if self.is_at_least_version(10, 4):
            issue["issueStatus"] = "FIXED"
        self.clear_caches()

    def clear_caches(self):
        """Discard the cached search results and their JSON. Required after an issue dict is modified directly."""
        # Replace the dicts instead of clearing them, so that a request in flight cannot store a stale result.
        self._search_cache, self._json_cache = {}, {}

    def add_rule(self, key, name="A rule", html="<p>Why it matters.</p>", **fields):
        sections = [{"key": "root_cause", "content": html}]
        self.rules[key] = {
            "key": key,
            "repo": key.split(":")[0],
            "name": name,
            "descriptionSections": sections,
        } | fields

    # Helpers for endpoints

    def get_project(self, key):
        if key not in self.projects:
            raise SonarQubeResponse(404, f"Component key '{key}' not found")
        if not self.projects[key].is_browsable:
            raise SonarQubeResponse(403, "Insufficient privileges")
        return self.projects[key]

    def get_project_key(self, component_key):
        matching_keys = (key for key in self.projects if f"{component_key}:".startswith(f"{key}:"))
        return max(matching_keys, key=len, default=component_key)

    def find_branch(self, project, params):
        if "pullRequest" in params:
            return project.pull_requests.get(params["pullRequest"])
        return project.branches.get(params.get("branch", project.main_branch))

    def get_branch(self, component_key, params):
        if branch := self.find_branch(self.get_project(self.get_project_key(component_key)), params):
            return branch
        scope = "of pull request" if "pullRequest" in params else "on branch"
        ref_name = params.get("pullRequest") or params["branch"]
        raise SonarQubeResponse(404, f"Component '{component_key}' {scope} '{ref_name}' not found")

    def paginate_items(self, items, params, *, has_result_limit=False):
        """Return the requested page of `items` and its `paging` object."""
        page_number, page_size = int(params.get("p", 1)), int(params.get("ps", 100))
        end_index = page_number * page_size
        if page_size > 500:
            raise SonarQubeResponse(400, f"'ps' value ({page_size}) must be less than 500")
        if has_result_limit and end_index > MAX_SEARCH_RESULTS:
            raise SonarQubeResponse(400, f"Can return only the first 10000 results. {end_index}th result asked.")
        total = min(len(items), MAX_SEARCH_RESULTS) if has_result_limit and self.is_cloud else len(items)
        return items[end_index - page_size : end_index], {
            "pageIndex": page_number,
            "pageSize": page_size,
            "total": total,
        }

    # Endpoints

    def handle_request(self, request):
        if len(request.target) > _MAX_URL_CHARACTERS:
            return Response(414)
        params = Parameters(parse_qsl(urlsplit(request.target).query) + parse_qsl(request.body.decode()))
        self.requests.append((request.method, request.path, params))
        time.sleep(self.latency)
        self.before_request(request.path, params)
        if not request.path.startswith(self._context_path):
            return Response(404)
        path = request.path.removeprefix(self._context_path)
        if not path.startswith("/api/"):
            return Response(body="<!DOCTYPE html><title>SonarQube</title>", content_type="text/html")
        if self.token and path != "/api/server/version" and not self._has_valid_token(request):
            return Response(401)
        if not (handler := getattr(self, path.removeprefix("/").replace("/", "_"), None)):
            return SonarQubeResponse(404, f"Unknown url : {path}")
        result = handler(params)
        if isinstance(result, str):
            return Response(body=result, content_type="text/plain")
        return Response(204) if result is None else Response.from_json(result)

    def api_server_version(self, params):
        return "8.0.0.77000" if self.is_cloud else self.version

    def api_project_branches_list(self, params):
        if params["project"] not in self.projects:
            raise SonarQubeResponse(404, f"Project '{params['project']}' not found")
        project = self.get_project(params["project"])
        branches = [
            {"name": name, "isMain": name == project.main_branch, "type": "BRANCH", "analysisDate": branch.analysed_at}
            for name, branch in project.branches.items()
        ]
        return {"branches": branches}

    def api_components_show(self, params):
        key = params["component"]
        branch = self.get_branch(key, params)
        if key not in self.projects and key not in branch.components:
            raise SonarQubeResponse(404, f"Component key '{key}' not found")
        component = branch.components.get(key) or {"key": key, "name": key, "qualifier": "TRK"}
        analysis_fields = {"analysisDate": branch.analysed_at} if branch.analysed_at else {}
        return {"component": component | analysis_fields, "ancestors": []}

    def api_components_tree(self, params):
        root_key = params["component"]
        qualifiers = params.get("qualifiers", "FIL,UTS,DIR").split(",")
        key_prefix = f"{root_key}:" if root_key in self.projects else f"{root_key}/"
        components = [
            component
            for key, component in sorted(self.get_branch(root_key, params).components.items())
            if component["qualifier"] in qualifiers and key.startswith(key_prefix)
        ]
        page, paging = self.paginate_items(components, params)
        return {"paging": paging, "baseComponent": self.api_components_show(params)["component"], "components": page}

    def api_rules_show(self, params):
        if self.is_cloud and "organization" not in params:
            raise SonarQubeResponse(400, "The 'organization' parameter is missing")
        if params["key"] not in self.rules:
            raise SonarQubeResponse(404, f"Rule not found: {params['key']}")
        rule = self.rules[params["key"]]
        if not self.token and self.is_at_least_release(2026, 2):  # with `token=None`, every request is anonymous
            rule = {name: value for name, value in rule.items() if name not in ("descriptionSections", "htmlNote")}
        return {"rule": rule, "actives": []}

    def api_issues_search(self, params):
        issues, paging = self.paginate_items(self.find_issues(params), params, has_result_limit=True)
        components = {}
        for key, project_key in {issue["component"]: issue["project"] for issue in issues}.items():
            components[project_key] = {"key": project_key, "enabled": True, "qualifier": "TRK", "name": project_key}
            if component := self.find_branch(self.projects[project_key], params).components.get(key):
                components[key] = component | {"enabled": True, "longName": component["path"]}
        facet_names = [name for name in params.get("facets", "").split(",") if name in _FILTER_GETTERS]
        envelope = {"total": paging["total"], "p": paging["pageIndex"], "ps": paging["pageSize"], "paging": paging}
        envelope["components"] = list(components.values())
        envelope["facets"] = [self._build_facet(name, params) for name in facet_names]
        # Each issue's JSON is cached, so that benchmarks measure the client and not this server.
        json_cache = self._json_cache
        omitted_fields = {"ruleDescriptionContextKey"}.difference(params.get("additionalFields", "").split(","))
        for issue in issues:
            if (cache_key := (id(issue), *omitted_fields)) not in json_cache:
                json_cache[cache_key] = json.dumps({name: issue[name] for name in issue if name not in omitted_fields})
        issues_json = ",".join(json_cache[id(issue), *omitted_fields] for issue in issues)
        raise Response(body=f'{json.dumps(envelope)[:-1]},"issues":[{issues_json}]}}')

    def find_issues(self, params):
        """Return the sorted issues that match `params`. Like the real server, ignore unknown parameters."""
        cache_key = frozenset((name, value) for name, value in params.items() if name not in ("p", "ps", "facets"))
        search_cache = self._search_cache
        if cache_key not in search_cache:
            search_cache[cache_key] = _sort_issues(self._filter_issues(self._get_scoped_issues(params), params), params)
        return search_cache[cache_key]

    def _has_valid_token(self, request):
        valid_headers = ["Basic " + base64.b64encode(f"{self.token}:".encode()).decode()]
        valid_headers += [f"Bearer {self.token}"] if self.is_at_least_version(10, 0) else []
        return request.headers["Authorization"] in valid_headers

    def _get_scoped_issues(self, params):
        supports_components_parameter = self.is_at_least_version(10, 2) and not self.is_cloud
        scope = params.get("componentKeys") or (supports_components_parameter and params.get("components"))
        issues, qualifiers = [], set()
        for key in scope.split(",") if scope else self.projects:
            project = self.projects.get(self.get_project_key(key))
            if not (branch := project and project.is_browsable and self.find_branch(project, params)):
                continue
            qualifier = "TRK" if key == project.key else branch.components.get(key, {}).get("qualifier")
            qualifiers |= {qualifier} - {None}
            if params.get("onComponentOnly") == "true" or qualifier in ("FIL", "UTS"):
                issues += branch.issues.get(key, ())
            elif qualifier:
                child_keys = [child for child in branch.issues if qualifier == "TRK" or child.rpartition("/")[0] == key]
                issues += (issue for child_key in child_keys for issue in branch.issues[child_key])
        if len(qualifiers) > 1 and params.get("onComponentOnly") != "true":
            message = f"All components must have the same qualifier, found {','.join(sorted(qualifiers))}"
            raise SonarQubeResponse(400, message)
        return issues

    def _filter_issues(self, issues, params):
        for name, get_values in _FILTER_GETTERS.items():
            if name in params and self.is_at_least_version(*_FILTER_MIN_VERSIONS.get(name, ())):
                requested_values = set(params[name].split(","))
                issues = [issue for issue in issues if not requested_values.isdisjoint(get_values(issue))]
        if "resolved" in params:
            issues = [issue for issue in issues if ("resolution" in issue) == (params["resolved"] in ("true", "yes"))]
        start_time, end_time = (
            _parse_timestamp(params[name]) if name in params else None for name in ("createdAfter", "createdBefore")
        )
        if end_time and "T" not in params["createdBefore"]:
            end_time += 24 * 3600  # a date without a time includes that whole day
        if start_time and end_time and start_time >= end_time:
            raise SonarQubeResponse(400, "Start bound cannot be larger or equal to end bound")
        if start_time:
            issues = [issue for issue in issues if _parse_timestamp(issue["creationDate"]) >= start_time]
        if end_time:  # inclusive on Cloud, exclusive on Server
            issues = [issue for issue in issues if _parse_timestamp(issue["creationDate"]) < end_time + self.is_cloud]
        return issues

    def _build_facet(self, facet_name, params):
        other_params = {key: value for key, value in params.items() if key != facet_name}
        counts = Counter(
            value for issue in self.find_issues(other_params) for value in _FILTER_GETTERS[facet_name](issue)
        )
        return {
            "property": facet_name,
            "values": [{"val": value, "count": count} for value, count in counts.most_common(100)],
        }


def _sort_issues(issues, params):
    def get_sort_key(issue):
        created_at = _parse_timestamp(issue["creationDate"]) if params.get("s") != "FILE_LINE" else 0
        return created_at, issue["component"], issue.get("line", 0), issue["key"]

    return sorted(issues, key=get_sort_key, reverse=params.get("asc") == "false")


@cache
def _parse_timestamp(timestamp_text):
    """Return a date or date-time as seconds since the epoch."""
    try:
        return datetime.strptime(
            timestamp_text if "T" in timestamp_text else f"{timestamp_text}T00:00:00+0000", "%Y-%m-%dT%H:%M:%S%z"
        ).timestamp()
    except ValueError:
        raise SonarQubeResponse(
            400, f"Date '{timestamp_text}' cannot be parsed as either a date or date+time"
        ) from None
