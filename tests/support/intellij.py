"""Fakes of IntelliJ IDEA's two servers, which reproduce the faults that `docs/mcp.md` lists.

They compile nothing. A source line that contains BROKEN is an error, and one that contains OLD is a warning.
"""

import json
import threading
import time
from pathlib import Path
from queue import SimpleQueue
from uuid import uuid4

from tests.support.fake_server import FakeServer, Response


def create_project(directory, source="class Cart {}\n"):
    """Write `source` as Cart.java under `directory`. There is no build file, so only an IDE backend can build it."""
    (directory / "src/main/java").mkdir(parents=True)
    (directory / "src/main/java/Cart.java").write_text(source)
    return directory


def create_test_case(name, status, **fields):
    return {"name": name, "className": "CartTest", "methodName": name, "status": status, "timeMs": 1, **fields}


class FakeBridge(FakeServer):
    """The MCP Bridge plugin."""

    def __init__(self, *project_directories):
        super().__init__()
        self.projects = list(project_directories)
        self.project_requests = []  # (route, project, params) of each compilation, test run and run start
        self.requested_routes = []
        self.test_cases = [create_test_case("adds", "PASSED")]
        self.detects_edits = True  # if False, an incremental build uses the sources of the previous build
        self.compile_seconds = 0
        self.compile_lock = threading.Lock()
        self.env = {"INTELLIJ_PORT": str(self.port)}
        self._cached_sources, self._last_compile_result, self._runs = {}, None, {}

    def handle_request(self, request):
        route, params = request.path, request.query | request.json
        self.requested_routes.append(route)
        if route == "/health":
            return Response.from_json(self._get_health(params))
        project_handlers = {"/compile": self._compile_project, "/test": self._run_tests, "/run/start": self._start_run}
        if route in project_handlers:
            project_directory = self._find_project(params) or self.projects[0]
            self.project_requests.append((route, project_directory, params))
            reply = project_handlers[route](project_directory, params)
            return Response.from_json(reply, 200 if reply["success"] else 500)
        if route in ("/compile/status", "/diagnostics"):
            return Response.from_json(self._last_compile_result or {"status": "no_compilation_yet"})
        if route == "/run/list":
            runs = [{name: run[name] for name in run if name != "output"} for run in self._runs.values()]
            return Response.from_json({"runs": runs})
        if route.startswith("/run/"):
            return self._handle_run_action(*route.split("/")[2:], params)
        if route == "/plugin/info":
            plugin = {"pluginId": "com.zatlas.mcpbridge", "installed": True, "version": "1.1.0", "enabled": True}
            return Response.from_json(plugin)
        if route.startswith("/plugin/"):
            return Response.from_json({"success": True, "message": f"Done {params}", "requiresRestart": True})
        return Response.from_json({"error": "Not found", "path": route}, 404)

    def _find_project(self, params):
        """Like the plugin, return the first project whose path ends with `projectPath`."""
        path = params.get("projectPath") or ""
        return next(
            (project_directory for project_directory in self.projects if str(project_directory).endswith(path)), None
        )

    def _get_health(self, params):
        def describe_project(project_directory):
            return {"name": project_directory.name, "basePath": str(project_directory)}

        target_project = self._find_project(params)
        return {
            "status": "ok",
            "plugin": "mcp-bridge",
            "openProjects": list(map(describe_project, self.projects)),
            "projectFound": bool(target_project),
        } | ({"targetProject": describe_project(target_project)} if target_project else {})

    def _compile_project(self, project_directory, params):
        if not self.compile_lock.acquire(timeout=0.05):
            lock_error = {"message": "Timed out waiting for compile lock (30000ms).", "severity": "ERROR"}
            return {"success": False, "errors": [lock_error], "warnings": [], "timeMs": 0, "aborted": False}
        time.sleep(self.compile_seconds)
        previous_sources = self._cached_sources.get(project_directory, {}) if params["incremental"] else {}
        sources = _read_sources(project_directory) if self.detects_edits or not previous_sources else previous_sources
        self._cached_sources[project_directory] = sources
        changed_sources = {
            path: source_text for path, source_text in sources.items() if previous_sources.get(path) != source_text
        }
        errors = [message | {"severity": "ERROR"} for message in _find_marker_messages(sources, "BROKEN")]
        warnings = [message | {"severity": "WARNING"} for message in _find_marker_messages(changed_sources, "OLD")]
        (project_directory / "out").mkdir(exist_ok=True)
        for path in () if errors else changed_sources:
            (project_directory / "out" / f"{path.stem}.class").write_text("")
        result = {"success": not errors, "errors": errors, "warnings": warnings, "timeMs": 5, "aborted": False}
        self._last_compile_result = result
        self.compile_lock.release()
        return result

    def _run_tests(self, project_directory, params):
        pattern = params["pattern"]
        is_recognized = "." not in pattern or "#" in pattern or pattern.endswith(("Test", "*")) or "Test." in pattern
        cases = self.test_cases if is_recognized else []  # the plugin parses any other class name as a package
        counts = {
            status_name: sum(case["status"] == status_name.upper() for case in cases)
            for status_name in ("passed", "skipped")
        }
        counts["failed"] = len(cases) - sum(counts.values())
        error_field = {} if cases else {"error": "No tests found matching the pattern."}
        return {"success": bool(cases) and not counts["failed"], **counts, "timeMs": 9, "tests": cases, **error_field}

    def _start_run(self, project_directory, params):
        if (config_name := params["configName"]) != "Shop":
            return {"success": False, "error": f"Run configuration '{config_name}' not found. Available: [Shop]"}
        run = {"runId": f"run-{len(self._runs) + 1}", "configName": "Shop", "projectName": project_directory.name}
        self._runs[run["runId"]] = run | {"startTime": 1, "isRunning": True, "output": "Started\n"}
        return {"success": True, **run}

    def _handle_run_action(self, run_id, action, params):
        if not (run := self._runs.get(run_id)):
            return Response.from_json({"success": False, "runId": run_id, "error": f"Run '{run_id}' not found"}, 404)
        if action == "stop":
            run |= {"isRunning": False, "exitCode": 130}
            return Response.from_json({"success": True, "runId": run_id, "message": "Stop signal sent"})
        response = Response.from_json({"success": True, **run})
        if params.get("clear") == "true":
            run["output"] = ""
        return response


class FakeJetBrains(FakeServer):
    """The IDE's built-in MCP server.

    With `is_early_release` it serves only SSE, reads the project from a header, does not list the open projects,
    and has no `build_project` tool.
    """

    SECRET = "a-password-in-a-run-configuration"

    def __init__(self, *project_directories, is_early_release=False):
        super().__init__()
        self.projects = list(project_directories)
        self.project_requests = []  # (tool name, project, arguments) of each build and run
        self.build_times_out = False
        self.execution_result = {"exitCode": 0, "output": "Started\n"}
        self.finish_run_event = threading.Event()  # a run blocks until this is set
        self.env = {"INTELLIJ_MCP_URL": self.url}
        self._is_early_release = is_early_release
        self._sse_queues = {}  # by session id
        self._tool_parameters = {
            "get_run_configurations": [],
            "execute_run_configuration": ["configurationName", "timeout"],
        }
        if not is_early_release:
            self._tool_parameters["build_project"] = ["rebuild", "timeout"]
            for parameter_names in self._tool_parameters.values():
                parameter_names.append("projectPath")

    def __exit__(self, *exception_info):
        self.finish_run_event.set()
        for sse_queue in list(self._sse_queues.values()):
            sse_queue.put(None)
        super().__exit__(*exception_info)

    def handle_request(self, request):
        match self._is_early_release, request.method, request.path:
            case False, "POST", "/stream":
                reply = self._handle_rpc_message(request)
                return Response.from_json(reply) if reply else Response(202)
            case False, _, "/stream":
                return Response(405)
            case True, "GET", "/sse":
                return Response(body=self._stream_events(), content_type="text/event-stream")
            case True, "POST", "/message":
                if reply := self._handle_rpc_message(request):
                    self._sse_queues[request.query["sessionId"]].put(reply)
                return Response(202)
        return Response(404)

    def _stream_events(self):
        session_id = uuid4().hex
        sse_queue = self._sse_queues[session_id] = SimpleQueue()
        yield f"event: endpoint\ndata: /message?sessionId={session_id}\n\n"
        for reply in iter(sse_queue.get, None):
            yield f"event: message\ndata: {json.dumps(reply)}\n\n"

    def _handle_rpc_message(self, request):
        """Return the JSON-RPC response, or None for a notification."""
        message = request.json
        match message["method"]:
            case "initialize":
                result = {
                    "protocolVersion": message["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "IntelliJ IDEA MCP Server", "version": "1"},
                }
            case "tools/list":
                result = {"tools": self._list_tools()}
            case "tools/call":
                result = self._call_tool(message["params"]["name"], message["params"]["arguments"], request.headers)
            case _:
                return None
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _list_tools(self):
        return [
            {"name": tool_name, "inputSchema": {"type": "object", "properties": {name: {} for name in parameter_names}}}
            for tool_name, parameter_names in self._tool_parameters.items()
        ]

    def _call_tool(self, tool_name, arguments, headers):
        assert arguments.keys() <= set(self._tool_parameters[tool_name])
        path = Path(arguments.get("projectPath") or headers["IJ_MCP_SERVER_PROJECT_PATH"])
        enclosing_projects = [
            project_directory
            for project_directory in self.projects
            if path.resolve().is_relative_to(project_directory.resolve())
        ]
        if enclosing_projects:
            innermost_project = max(enclosing_projects, key=lambda project_directory: len(project_directory.parts))
            reply_text = json.dumps(self._run_tool(tool_name, innermost_project, arguments))
        else:
            project_list = json.dumps(
                {"projects": [{"path": str(project_directory)} for project_directory in self.projects]}
            )
            reply_text = f"`projectPath`=`{path}` doesn't correspond to any open project."
            reply_text += "" if self._is_early_release else f"\n Currently open projects: {project_list}"
        return {"content": [{"type": "text", "text": reply_text}], "isError": not enclosing_projects}

    def _run_tool(self, tool_name, project_directory, arguments):
        if tool_name == "get_run_configurations":
            return {"configurations": [{"name": "Shop", "environment": {"PASSWORD": self.SECRET}}]}
        self.project_requests.append((tool_name, project_directory, arguments))
        if tool_name == "execute_run_configuration":
            self.finish_run_event.wait()
            return self.execution_result
        if self.build_times_out:
            return {"timedOut": True, "problems": []}
        problems = [
            message | {"kind": "ERROR", "file": str(Path(message["file"]).relative_to(project_directory))}
            for message in _find_marker_messages(_read_sources(project_directory), "BROKEN")
        ]
        return {"isSuccess": not problems, "problems": problems}


def _find_marker_messages(sources, marker):
    return [
        {"message": f"{marker} code", "file": str(path), "line": line_number, "column": line.index(marker) + 1}
        for path, source_text in sources.items()
        for line_number, line in enumerate(source_text.splitlines(), 1)
        if marker in line
    ]


def _read_sources(project_directory):
    return {path: path.read_text() for path in sorted(project_directory.rglob("*.java"))}
