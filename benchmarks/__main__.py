"""Runs, in sequence, every benchmark that needs no API key. Each benchmark is also a runnable module."""

import subprocess
import sys

BENCHMARKS = (
    "teams",
    "pipeline --issues 3000 smooth timed",
    "intake --rounds 3",
    "mcp",
    "dashboard",
    "commands",
    "pipeline smooth troubled",
    "pipeline --issues 100000 smooth",
)

for benchmark in BENCHMARKS:
    print(f"\n== python -m benchmarks.{benchmark}", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{benchmark}".split()], check=True)
