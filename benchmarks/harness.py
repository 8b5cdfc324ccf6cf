"""A workspace with a generated backlog, in which benchmarks measure real `sonar` commands."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.backlog import GIT_ENV, BacklogGenerator
from tests.support.sonarqube import FakeSonarQube

_FAKE_COMMANDS_PATH = Path(__file__).with_name("fake_commands.py")


@dataclass(frozen=True)
class Measurement:
    duration_seconds: float
    process_cpu_seconds: float
    children_cpu_seconds: float
    peak_megabytes: float


class BenchmarkHarness:
    def __init__(self, directory: Path, generator: BacklogGenerator, server: FakeSonarQube) -> None:
        self.workspace = directory / "workspace"
        self.cache_directory = directory / "cache"
        self._log_path = directory / "fake_commands.log"
        self._output_path = directory / "output.txt"
        self.env = GIT_ENV | server.get_settings()
        self.env |= {"HOME": str(directory), "XDG_CACHE_HOME": str(self.cache_directory)}
        self.env |= {
            f"GIT_{role}_{field}": "a@example.com" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
        }
        self.env |= {"ASSIGNEE_NAME": "A", "AGENT_CLI": "command", "TEST_REPORTS": "report.xml"}
        self.configure_fake_commands()
        generator.generate_projects(directory, server)
        (self.workspace / "projects").mkdir(parents=True)
        for project in generator.projects:
            (self.workspace / "projects" / f"{project}.env").write_text(f"REPO_PATH={directory / project}\n")

    def configure_fake_commands(
        self, *, agent_seconds: float = 0, suite_seconds: float = 0, inject_failures: bool = False
    ) -> None:
        def build_command(command_name: str, delay_seconds: float) -> str:
            arguments = [_FAKE_COMMANDS_PATH, command_name, self._log_path, delay_seconds, inject_failures]
            return shlex.join([sys.executable, "-S", *map(str, arguments)])

        self.env["AGENT_COMMAND"] = build_command("agent", agent_seconds)
        self.env["TEST_COMMAND"] = build_command("suite", suite_seconds)
        self.env["SCAN_COMMAND"] = build_command("scan", 0)

    def read_command_log(self) -> list[tuple[str, float, float]]:
        """Return the name, start time and end time of each fake command that has run."""
        rows = map(str.split, self._log_path.read_text().splitlines())
        return [(command_name, float(start_time), float(end_time)) for command_name, start_time, end_time in rows]

    def run_sonar(self, *arguments: str) -> Measurement:
        return self.measure_command([sys.executable, "-m", "orchestrator", *arguments])

    def measure_command(self, command: list[str]) -> Measurement:
        with self._output_path.open("wb") as output_file:
            start_time = time.monotonic()
            process = subprocess.Popen(
                command, cwd=self.workspace, env=self.env, stdout=output_file, stderr=output_file
            )
            peak_megabytes = _measure_peak_megabytes(process.pid)
            duration_seconds = time.monotonic() - start_time
        cpu_times = psutil.Process(process.pid).cpu_times()
        if process.wait():
            raise SystemExit(f"{shlex.join(command)} failed:\n{self._output_path.read_text()[-3000:]}")
        return Measurement(
            duration_seconds,
            cpu_times.user + cpu_times.system,
            cpu_times.children_user + cpu_times.children_system,
            peak_megabytes,
        )


@contextmanager
def open_harness(generator: BacklogGenerator) -> Iterator[BenchmarkHarness]:
    with tempfile.TemporaryDirectory(prefix="sonar-benchmark-") as directory, FakeSonarQube() as server:
        yield BenchmarkHarness(Path(directory), generator, server)


def _measure_peak_megabytes(pid: int) -> float:
    """Poll the peak memory of process `pid` until it exits. `pid` is not reaped, so its CPU times stay readable."""
    peak_kilobytes, poll_interval_seconds = 0, 0.002
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        status_lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        peak_kilobytes = next(
            (int(line.split()[1]) for line in status_lines if line.startswith("VmHWM")), peak_kilobytes
        )
        time.sleep(poll_interval_seconds := min(0.05, poll_interval_seconds * 1.01))
    return peak_kilobytes / 1024
