"""What the benchmarks on real projects share: a SonarQube, a clone of each project, and the command line."""

import argparse
import os
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from tests.support.real_sonarqube import ANALYZERS, RealSonarQube, start_sonarqube

CURRENT_VERSION = Path(__file__).parents[1]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="+", type=lambda path: Path(path).resolve(), help="git checkouts")
    parser.add_argument("--server-url", help="a disposable SonarQube, with an administrator's token in SONAR_TOKEN")
    return parser


def open_server(server_url: str | None) -> AbstractContextManager[RealSonarQube]:
    if server_url:
        return nullcontext(RealSonarQube(server_url, os.environ["SONAR_TOKEN"]))
    return start_sonarqube((*ANALYZERS, "sonar-javascript-plugin"))


def clone_project(project: Path, clone: Path) -> None:
    subprocess.run(["git", "clone", "--quiet", project, clone], check=True)
    subprocess.run(["git", "remote", "remove", "origin"], cwd=clone, check=True)


def run_sonar(version: Path, workspace: Path, settings: dict[str, str], *arguments: str) -> str:
    """Run the sonar checkout `version` in `workspace`, and return its output."""
    workspace.mkdir(exist_ok=True)
    env = os.environ | settings | {"PYTHONPATH": str(version), "XDG_CACHE_HOME": str(workspace / "cache")}
    command = [sys.executable, "-m", "orchestrator", *arguments]
    result = subprocess.run(command, cwd=workspace, env=env, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"sonar {arguments[0]} of {version} failed:\n{result.stdout}{result.stderr}")
    return result.stdout
