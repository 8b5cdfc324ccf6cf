"""A fake model API on loopback, for the real Claude Code (Messages API) and Codex (Responses API).

    with FakeModelServer([call_tool("Read", file_path="a.py"), send_reply({"summary": "..."})]) as server:
        subprocess.run([claude, ...], env=server.build_environment("claude", home_directory))

A script is either a list of turns, of which the last repeats, or a function from a `ModelRequest` to a turn.
"""

import itertools
import json
import os
import threading
from dataclasses import dataclass, field, replace

from tests.support.executables import TOOLS_DIRECTORY
from tests.support.fake_server import FakeServer, Response

DUMMY_KEY = "sk-dummy-key-for-the-scripted-model"
INPUT_TOKENS = 1000
OUTPUT_TOKENS = 100

_CLI_BY_PATH = {"/v1/messages": "claude", "/v1/responses": "codex"}
_response_ids = itertools.count(1)


@dataclass(frozen=True)
class Turn:
    """One scripted model response."""

    kind: str
    target: str = ""  # a tool name or a file path
    value: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


def send_text(text):
    return Turn("text", value=text)


def call_tool(tool, /, **arguments):
    return Turn("tool_call", tool, arguments)


def send_reply(reply):
    """Send `reply` as structured output, in the format that the CLI expects."""
    return Turn("reply", value=reply)


def create_file(path, content):
    """Return a turn that creates `path` with `content`, using the CLI's file tool."""
    return Turn("create_file", str(path), content)


def edit_file(path, old_text, new_text):
    """Return a turn that replaces the lines `old_text` with `new_text`. Claude Code must `Read` `path` first."""
    return Turn("edit_file", str(path), (old_text, new_text))


def send_error(status, error_type, message, headers=None, **details):
    error = {"type": error_type, "code": error_type, "message": message, **details}
    return Turn("error", value={"type": "error", "error": error}, status=status, headers=headers or {})


def send_usage_limit(reset_epoch_seconds):
    """Return a usage limit error that resets at `reset_epoch_seconds`. Claude Code detects it only with OAuth."""
    headers = _build_rate_limit_headers("reset", str(reset_epoch_seconds))
    return send_error(
        429, "usage_limit_reached", "The usage limit has been reached", headers, resets_at=reset_epoch_seconds
    )


def mark_extra_usage(turn):
    """Mark `turn` as billed extra usage of a subscription that has exceeded its limit."""
    return replace(turn, headers=_build_rate_limit_headers("overage-status", "allowed"))


def withhold_response():
    return Turn("no_response")


@dataclass(frozen=True)
class ModelRequest:
    cli: str
    body: dict
    headers: dict

    @property
    def text(self):
        """All strings in the request: instructions, prompt and tool results."""
        return "\n".join(_iterate_strings(self.body))

    @property
    def tool_results(self):
        """The outputs of the conversation's tool calls so far. The output count is the index of the current turn."""
        if self.cli == "codex":
            outputs = [item["output"] for item in self.body["input"] if item.get("type", "").endswith("_output")]
        else:
            contents = [message["content"] for message in self.body["messages"]]
            blocks = [block for content in contents if isinstance(content, list) for block in content]
            outputs = [block.get("content") for block in blocks if block["type"] == "tool_result"]
        return ["\n".join(_iterate_strings(output)) for output in outputs]


class FakeModelServer(FakeServer):
    def __init__(self, script=()):
        super().__init__()
        self.script = script
        self.requests = []
        self.unsupported_requests = []  # HTTP requests to other endpoints, which get a 404
        self._lock = threading.Lock()

    def build_environment(self, cli, home_directory, *, subscription=False):
        """Return the complete environment for `cli` to use this server. Only PATH is inherited."""
        home_directory.mkdir(parents=True, exist_ok=True)
        env = {"PATH": f"{TOOLS_DIRECTORY / 'bin'}{os.pathsep}{os.environ['PATH']}", "HOME": str(home_directory)}
        if cli == "codex":
            return env | {"OPENAI_BASE_URL": f"{self.url}/v1", "CODEX_API_KEY": DUMMY_KEY}
        return env | {
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def handle_request(self, request):
        cli = _CLI_BY_PATH.get(request.path)
        if cli is None or request.method != "POST":
            self.unsupported_requests.append(request)
            return Response(404)
        model_request = ModelRequest(
            cli, request.json, {name.lower(): value for name, value in request.headers.items()}
        )
        turn = self._record_request_and_select_turn(model_request)
        if turn.kind == "no_response":
            self.hang_until_stopped()
        if turn.kind == "error":
            return Response.from_json(turn.value, turn.status, headers=turn.headers)
        events = _build_claude_events(turn, model_request) if cli == "claude" else _build_codex_events(turn)
        frames = [f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n" for name, fields in events]
        return Response(turn.status, "".join(frames), content_type="text/event-stream", headers=turn.headers)

    def _record_request_and_select_turn(self, request):
        with self._lock:
            self.requests.append(request)
            if callable(self.script):
                return self.script(request)
            return self.script[min(len(self.requests), len(self.script)) - 1]


def _build_rate_limit_headers(extra_name, extra_value):
    fields = {"status": "rejected", extra_name: extra_value, "representative-claim": "five_hour"}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in fields.items()}


def _build_claude_events(turn, request):
    if turn.kind == "reply":
        turn = call_tool("StructuredOutput", **turn.value)
    elif turn.kind == "create_file":
        turn = call_tool("Write", file_path=turn.target, content=turn.value)
    elif turn.kind == "edit_file":
        turn = call_tool("Edit", file_path=turn.target, old_string=turn.value[0], new_string=turn.value[1])
    response_id = next(_response_ids)
    if turn.kind == "text":
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn.value}
    else:
        block = {"type": "tool_use", "id": f"toolu_{response_id}", "name": turn.target, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.value)}
    message = {"id": f"msg_{response_id}", "type": "message", "role": "assistant", "model": request.body["model"]}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    stop_reason = "end_turn" if turn.kind == "text" else "tool_use"
    return [
        ("message_start", {"message": {**message, "content": [], "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        ("message_stop", {}),
    ]


def _build_codex_events(turn):
    response_id = next(_response_ids)
    if turn.kind in ("text", "reply"):
        text = turn.value if turn.kind == "text" else json.dumps(turn.value)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    elif turn.kind == "tool_call":
        item = {"type": "function_call", "name": turn.target, "arguments": json.dumps(turn.value)}
    else:
        item = {"type": "custom_tool_call", "name": "apply_patch", "input": _build_codex_patch(turn)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    return [
        ("response.created", {"response": {"id": f"resp_{response_id}"}}),
        (
            "response.output_item.done",
            {"item": {"id": f"item_{response_id}", "call_id": f"call_{response_id}", **item}},
        ),
        ("response.completed", {"response": {"id": f"resp_{response_id}", "usage": usage}}),
    ]


def _build_codex_patch(turn):
    def prefix_lines(prefix, text):
        return "".join(f"{prefix}{line}\n" for line in text.splitlines())

    if turn.kind == "create_file":
        change = f"*** Add File: {turn.target}\n{prefix_lines('+', turn.value)}"
    else:
        old_text, new_text = turn.value
        change = f"*** Update File: {turn.target}\n@@\n{prefix_lines('-', old_text)}{prefix_lines('+', new_text)}"
    return f"*** Begin Patch\n{change}*** End Patch"


def _iterate_strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)
