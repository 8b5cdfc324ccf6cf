"""Runs `sonar` in a fork of a process that has already imported it, which saves a second per command."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "tests.support.preloading"])


def run_sonar(arguments, cwd, env):
    """Run `sonar` with `arguments` in `cwd` with `env`, and return the exit code, stdout and stderr."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_paths = [Path(temporary_directory, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_run_main, args=(arguments, cwd, env, output_paths))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return process.exitcode, *(output_path.read_bytes() for output_path in output_paths)


def _run_main(arguments, cwd, env, output_paths):
    from orchestrator.cli.app import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, output_path in enumerate(output_paths, 1):
        os.dup2(os.open(output_path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["sonar", *arguments]
    main()
