"""Measures the static dashboard and the review UI on a synthetic backlog: python -m benchmarks.dashboard"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from orchestrator.workspace.workspace import Workspace
from tests.support import synthetic_backlog
from tests.support.browser import launch_chromium, serve_review_ui

# Milliseconds from a key press until the start of the frame after a different patch is laid out.
_MEASURE_KEY_PRESS_SCRIPT = """async (key) => {
  const getPatchId = () => document.querySelector("#patch .patch").dataset.id;
  const waitForFrame = () => new Promise(requestAnimationFrame);
  const [previousId, startTime] = [getPatchId(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  do await waitForFrame(); while (getPatchId() === previousId);
  await waitForFrame();
  return performance.now() - startTime;
}"""
# `k` opens a patch that has not been prefetched.
_LABELS_BY_KEY = {"j": "next patch", "k": "previous patch", "a": "approve, then next patch"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--issues", type=int, default=30_000)
    parser.add_argument("--open-patches", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory))
        synthetic_backlog.populate_workspace(workspace, options.issues, options.open_patches)
        print(f"{options.issues:,} issues, 80% of them processed; {options.open_patches} open patches of 20 issues")
        target_results = [*measure_static_page(workspace, options.open_patches), *measure_review_ui(workspace)]
    sys.exit(0 if all(target_results) else 1)


def measure_static_page(workspace: Workspace, open_patch_count: int) -> list[bool]:
    output_path = workspace.root / "dashboard.html"
    commands = (["status"], ["dashboard", "--output", str(output_path)])
    seconds_by_round = [[time_command(workspace, command) for command in commands] for _ in range(5)]
    status_seconds, dashboard_seconds = map(median, zip(*seconds_by_round, strict=True))
    patch_count = output_path.read_text("utf-8").count('<article class="patch"')
    print(
        f"sonar status {status_seconds:.2f} s, sonar dashboard {dashboard_seconds:.2f} s; "
        f"the file contains {patch_count} patches"
    )
    return [
        check_target("file, duration relative to sonar status", dashboard_seconds / status_seconds, 5),
        check_target("file, MB", output_path.stat().st_size / 1e6, 10),
        patch_count >= min(open_patch_count, 200),
    ]


def measure_review_ui(workspace: Workspace) -> list[bool]:
    target_results = []
    with serve_review_ui(workspace) as url, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{url}#review")
        page.wait_for_selector("#patch .patch")
        for key, label in _LABELS_BY_KEY.items():
            durations_ms = []
            for _ in range(20):
                page.wait_for_timeout(600)  # the page ignores an approval within 500 ms
                durations_ms.append(page.evaluate(_MEASURE_KEY_PRESS_SCRIPT, key))
            target_results.append(
                check_target(f"{label}, median ms (slowest {max(durations_ms):.0f})", median(durations_ms), 200)
            )
    return target_results


def time_command(workspace: Workspace, command: list[str]) -> float:
    start_time = time.perf_counter()
    sonar_command = [sys.executable, "-m", "orchestrator", "--workspace", str(workspace.root)]
    subprocess.run([*sonar_command, *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_time


def check_target(label: str, measured_value: float, max_value: float) -> bool:
    print(
        f"{label:<52}{measured_value:>7.1f}   at most {max_value}: {'met' if measured_value <= max_value else 'MISSED'}"
    )
    return measured_value <= max_value


if __name__ == "__main__":
    main()
