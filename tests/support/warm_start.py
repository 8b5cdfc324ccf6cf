"""A fork server for `sonar`, which saves the import time for MCP clients that start one server per request.

python warm_start.py SOCKET              imports once, then forks for each caller
python -S warm_start.py SOCKET mcp ide   passes its stdin, stdout and stderr to a new fork
"""

import os
import socket
import sys

_PRELOADED_MODULES = (
    "cli.mcp",
    "workspace.workspace",
    "mcp_servers.ide",
    "mcp_servers.sonar.server",
    "mcp_servers.transports",
)


def run_fork_server(socket_path):
    import signal
    from importlib import import_module

    from orchestrator.cli.app import main

    for module_name in _PRELOADED_MODULES:
        import_module(f"orchestrator.{module_name}")

    listener = socket.create_server(socket_path, family=socket.AF_UNIX)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    while True:
        connection, _ = listener.accept()
        arguments, descriptors, *_ = socket.recv_fds(connection, 1000, 3)
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for target_descriptor, descriptor in enumerate(descriptors):
                os.dup2(descriptor, target_descriptor)
            sys.argv[1:] = arguments.decode().split()
            try:
                main()
            finally:
                os._exit(0)
        connection.close()
        for descriptor in descriptors:
            os.close(descriptor)


def run_in_fork(socket_path, arguments):
    with socket.socket(socket.AF_UNIX) as client_socket:
        client_socket.connect(socket_path)
        socket.send_fds(client_socket, [" ".join(arguments).encode()], [0, 1, 2])
        client_socket.recv(1)  # blocks until the fork exits


if __name__ == "__main__":
    run_in_fork(sys.argv[1], sys.argv[2:]) if sys.argv[2:] else run_fork_server(sys.argv[1])
