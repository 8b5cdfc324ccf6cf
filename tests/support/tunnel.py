"""An HTTPS proxy on a loopback port that forwards every connection to one server."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@contextmanager
def open_tunnel(target_url):
    class ConnectHandler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            proxy.was_used = self.close_connection = True
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", urlsplit(target_url).port)) as server_socket, suppress(OSError):
                peer_sockets = {server_socket: self.connection, self.connection: server_socket}
                while chunk := (source_socket := select.select(peer_sockets, [], [])[0][0]).recv(65536):
                    peer_sockets[source_socket].sendall(chunk)

    with ThreadingHTTPServer(("127.0.0.1", 0), ConnectHandler) as proxy:
        proxy.url, proxy.was_used = f"http://127.0.0.1:{proxy.server_port}", False
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
