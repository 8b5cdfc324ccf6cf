"""Starts `sonar run` as a detached process, because Claude Code's background commands have a timeout."""

import subprocess
import sys
import tempfile
from pathlib import Path

# The timeout is long enough for `sonar run` to exit on invalid arguments or settings.
STARTUP_TIMEOUT_SECONDS = 5


def main() -> int:
    with tempfile.NamedTemporaryFile(prefix="sonar-run-", suffix=".log", delete=False) as log_file:
        try:
            process = subprocess.Popen(
                ["sonar-orchestrator", "run", *sys.argv[1:]],
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
            )
        except FileNotFoundError:
            print("sonar-orchestrator is not on PATH. Run `pipx install --force` on a clone of the project.")
            return 2
    try:
        exit_code = process.wait(STARTUP_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        print(f"The run continues as process {process.pid}. Its output is in {log_file.name}.")
        print(f"`/sonar status` shows its progress. `kill {process.pid}` stops it, and the next run resumes.")
        return 0
    print(Path(log_file.name).read_text(encoding="utf-8", errors="replace"), end="")
    Path(log_file.name).unlink()
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
