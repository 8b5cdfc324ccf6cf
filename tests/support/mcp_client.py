"""A synchronous wrapper around the official MCP client, and helpers that start our servers for it."""

import json
import os
import socket
import sys
import time
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.executables import TOOLS_DIRECTORY


class SyncClient:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def send_request(self, method, *arguments):
        return self._portal.call(getattr(self._client, method), *arguments)

    def list_tools(self):
        return {tool.name: tool for tool in self.send_request("list_tools").tools}

    def call_tool(self, tool_name, /, **arguments):
        """Call `tool_name` with `arguments`, assert success, and return its structured result."""
        return self._call_tool_and_check_result(tool_name, arguments, is_error=False)

    def call_expecting_failure(self, tool_name, /, **arguments):
        """Call `tool_name`, assert that its build or test run fails, and return its structured result."""
        return self._call_tool_and_check_result(tool_name, arguments, is_error=True)

    def call_expecting_error(self, tool_name, /, **arguments):
        """Call `tool_name`, assert that it returns a handled tool error, and return the message."""
        result = self.send_request("call_tool", tool_name, arguments)
        assert result.is_error and result.structured_content is None, result
        assert f"{tool_name} failed:" not in result.content[0].text, "the handler raised an unexpected exception"
        return result.content[0].text

    def read_resource(self, uri):
        return json.loads(self.send_request("read_resource", uri).contents[0].text)

    def _call_tool_and_check_result(self, tool_name, arguments, *, is_error):
        result = self.send_request("call_tool", tool_name, arguments)
        assert result.is_error == is_error and result.structured_content is not None, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content


@contextmanager
def connect_client(server, **options):
    """Yield a `SyncClient` for `server`, which is an in-process server, stdio parameters or a transport."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield SyncClient(portal, client)


def get_server_command(server_name):
    return [sys.executable, "-m", "orchestrator", "mcp", server_name]


def build_server_environment(home, settings):
    """Return the environment of a server process: PATH, `home` as HOME, and `settings`."""
    return {"PATH": f"{TOOLS_DIRECTORY / 'bin'}{os.pathsep}{os.environ['PATH']}", "HOME": str(home), **settings}


def create_stdio_parameters(server_name, directory, env):
    executable, *arguments = get_server_command(server_name)
    return StdioServerParameters(command=executable, args=arguments, cwd=directory, env=env)


@contextmanager
def reserve_closed_port():
    """Yield a port that refuses connections. It stays bound, so that no other process can listen on it."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def get_no_ide_settings(port):
    return {"INTELLIJ_HOST": "127.0.0.1", "INTELLIJ_PORT": str(port), "INTELLIJ_MCP_URL": f"http://127.0.0.1:{port}"}


def wait_for_output(client, run_id, is_ready):
    """Poll the run `run_id` until `is_ready(run)` is true, and return that run."""
    while not is_ready(run := client.call_tool("intellij_run_output", runId=run_id)):
        assert run["isRunning"], run
        time.sleep(0.05)
    return run
