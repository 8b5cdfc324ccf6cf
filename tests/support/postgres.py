"""A real PostgreSQL server for tests, on a loopback port."""

import atexit
import functools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg

from tests.support.executables import require_executable

PASSWORD = "queue-password-for-tests"


class PostgresServer:
    def __init__(self, *, durable=False):
        self.directory = Path(tempfile.mkdtemp(prefix="sonar-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._options = ["-c", "max_connections=150", "-c", f"fsync={'on' if durable else 'off'}"]
        with socket.create_server(("127.0.0.1", 0)) as probe_socket:
            self.port = probe_socket.getsockname()[1]
        (self.directory / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.directory, self._user)
        arguments = ["--pwfile=password", "--auth=md5", "--encoding=UTF8", "--locale=C", "--no-sync"]
        if self._spawn_process("initdb", "-U", "sonar", *arguments).wait():
            raise RuntimeError((self.directory / "log").read_text())
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.destroy()

    def get_url(self, database="postgres"):
        return f"postgresql://sonar:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        database_name = f"queue_{uuid.uuid4().hex}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database_name}")
        return self.get_url(database_name)

    def start(self):
        self._process = self._spawn_process(
            "postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *self._options
        )
        while self._process.poll() is None:
            try:
                return psycopg.connect(self.get_url()).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self.directory / "log").read_text())

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def destroy(self):
        self.stop()
        shutil.rmtree(self.directory)

    def _spawn_process(self, executable_name, *arguments):
        with (self.directory / "log").open("a") as log_file:
            command = [Path(require_executable(executable_name)).resolve(), "-D", "data", *arguments]
            return subprocess.Popen(command, cwd=self.directory, user=self._user, stdout=log_file, stderr=log_file)


@functools.cache
def get_shared_server():
    """Return the server that all tests of this process share. Each test creates its own database."""
    server = PostgresServer()
    atexit.register(server.destroy)
    return server
