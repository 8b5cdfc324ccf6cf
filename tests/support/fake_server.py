"""The base class of all fake HTTP servers. Each listens on a free loopback port while its `with` block runs.

class FakeService(FakeServer):
    def handle_request(self, request):
        return Response.from_json({"path": request.path})

with FakeService() as service:
    httpx.get(f"{service.url}/status")
"""

import json
import ssl
import subprocess
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.executables import require_executable


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # the path with its query string
    headers: Message  # case-insensitive
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        """The parsed body, or an empty dict if there is no body."""
        return json.loads(self.body or "{}")


class Response(Exception):
    """An HTTP response. It is an exception so that a nested call or a test's hook can raise it instead of returning it.

    `body` is bytes, text, or an iterable of either. An iterable is streamed, one HTTP chunk per item.
    """

    def __init__(self, status=200, body=b"", *, content_type="application/json", headers=None):
        self.status, self.body = status, body
        self.headers = {"Content-Type": content_type} | (headers or {})

    @staticmethod
    def from_json(value, status=200, *, headers=None):
        return Response(status, json.dumps(value), headers=headers)


class DropConnection(Exception):
    """Closes the connection without a response, or in the middle of a streamed response."""


class FakeServer:
    def __init__(self, *, tls_context=None):
        self._stop_event = threading.Event()
        self._http_server = _HttpServer(self.handle_request, self._stop_event, tls_context)
        self.port = self._http_server.server_port
        self.url = f"{'https' if tls_context else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._http_server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        self._http_server.shutdown()
        self._http_server.server_close()

    def handle_request(self, request):
        """Return or raise a `Response`, or raise `DropConnection`. Each connection has its own thread."""
        raise NotImplementedError

    def hang_until_stopped(self):
        """Leave the current request without a response until the server stops, then drop its connection."""
        self._stop_event.wait()
        raise DropConnection


def create_tls_context(directory):
    """Return a server context with a self-signed certificate for 127.0.0.1, and the path of that certificate."""
    certificate_path, key_path = directory / "certificate.pem", directory / "key.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require_executable("openssl"), *options.split(), "-out", certificate_path, "-keyout", key_path]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_path, key_path)
    return context, certificate_path


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, create_response, stop_event, tls_context):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.create_response, self.stop_event = create_response, stop_event
        if tls_context:
            self.socket = tls_context.wrap_socket(self.socket, server_side=True)

    def handle_error(self, request, client_address):
        # Tests kill clients and make them reject the certificate, so socket errors are expected.
        if not (isinstance(sys.exception(), OSError) or self.stop_event.is_set()):
            super().handle_error(request, client_address)


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self._write_response(self._get_response(Request(self.command, self.path, self.headers, body)))
        except DropConnection:
            self.close_connection = True

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass

    def _get_response(self, request):
        if self.server.stop_event.is_set():  # a keep-alive connection outlives the listening socket
            raise DropConnection
        try:
            return self.server.create_response(request)
        except Response as response:
            return response

    def _write_response(self, response):
        is_streamed = not isinstance(response.body, bytes | str)
        body = b"" if is_streamed else _to_bytes(response.body)
        framing_headers = {"Transfer-Encoding": "chunked"} if is_streamed else {"Content-Length": len(body)}
        self.send_response(response.status)
        for name, value in (framing_headers | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if is_streamed:
            for chunk in filter(None, map(_to_bytes, response.body)):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.wfile.write(body)


def _to_bytes(content):
    return content.encode() if isinstance(content, str) else content
