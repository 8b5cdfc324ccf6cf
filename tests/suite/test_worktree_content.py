"""A worktree has the content of Git LFS files and nested submodules, or the run stops."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.executables import require_executable
from tests.support.harness import CliHarness, create_issue, generate_module

ALLOW_FILE_PROTOCOL = ("-c", "protocol.file.allow=always")


class FakeLfsHandler(BaseHTTPRequestHandler):
    """The batch API with the basic transfer adapter. Every object has the content `first`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        actions = {"download": {"href": f"http://127.0.0.1:{self.server.server_port}/object"}}
        self.send_body(
            json.dumps({"objects": [lfs_object | {"actions": actions} for lfs_object in request["objects"]]}).encode()
        )

    def do_GET(self):
        self.send_body(b"first\n")

    def send_body(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def commit_lfs_file(harness, content):
    require_executable("git-lfs")
    harness.run_git("lfs", "install", "--local")
    harness.commit_files({".gitattributes": "*.dat filter=lfs -text\n", "data/price list.dat": content})


def add_submodule(parent_harness, child_harness, path):
    parent_harness.run_git(*ALLOW_FILE_PROTOCOL, "submodule", "--quiet", "add", str(child_harness.repository), path)
    parent_harness.run_git(*ALLOW_FILE_PROTOCOL, "submodule", "--quiet", "update", "--init", "--recursive")
    parent_harness.commit_files({})


@pytest.fixture
def lfs_harness(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.update_settings(TEST_COMMAND="grep -x first data/*.dat && echo edited > 'data/price list.dat'")
    commit_lfs_file(harness, "first\n")
    harness.add_issues(create_issue("a", "a.py"))
    return harness


@pytest.fixture
def submodule_harness(create_harness, tmp_path):
    inner_harness, outer_harness = (
        CliHarness(tmp_path / "inner", {"rate.txt": "10\n"}),
        CliHarness(tmp_path / "outer", {}),
    )
    harness = create_harness({"a.py": generate_module(1)}, TEST_COMMAND="grep -x 10 outer/inner/rate.txt")
    add_submodule(outer_harness, inner_harness, "inner")
    add_submodule(harness, outer_harness, "outer")
    harness.add_issues(create_issue("a", "a.py"))
    return harness


def test_lfs_content_is_restored_for_each_run_and_excluded_from_patches(lfs_harness):
    lfs_harness.run_sonar("run", "--all")

    assert lfs_harness.get_states() == {"a": "DONE"}
    assert lfs_harness.run_sonar("diff", "a").stdout.count("diff --git") == 1


def test_lfs_content_is_updated_with_the_base(lfs_harness):
    lfs_harness.run_sonar("doctor", "tests")
    for files, expected_content in [
        ({"data/price list.dat": "second\n"}, "second"),
        ({".gitattributes": None}, "second"),
    ]:
        lfs_harness.commit_files(files)
        lfs_harness.update_settings(TEST_COMMAND=f"grep -x {expected_content} data/*.dat")
        lfs_harness.run_git("add", "--renormalize", ".")
        lfs_harness.commit_files({})
        assert "No check failed" in lfs_harness.run_sonar("doctor", "tests").stdout


def test_missing_lfs_content_is_downloaded_into_the_cache(lfs_harness):
    with HTTPServer(("127.0.0.1", 0), FakeLfsHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lfs_harness.commit_files({".lfsconfig": f"[lfs]\nurl = http://127.0.0.1:{server.server_port}\n"})
        shutil.rmtree(lfs_harness.repository / ".git/lfs/objects")
        output = lfs_harness.run_sonar("doctor", "tests", code=None).stdout
        server.shutdown()

    assert "No check failed" in output
    assert not list(lfs_harness.repository.glob(".git/lfs/objects/*/*/*"))


def test_unavailable_lfs_content_stops_the_run_before_any_agent_starts(lfs_harness):
    shutil.rmtree(lfs_harness.repository / ".git/lfs/objects")
    lfs_harness.update_settings(TEST_COMMAND="true")

    assert "data/price list.dat" in lfs_harness.run_sonar("run", "--all", code=1).stderr
    assert lfs_harness.get_agent_requests() == []
    lfs_harness.run_sonar("doctor", "tests", env={"GIT_LFS_SKIP_SMUDGE": "1"})


def test_nested_submodule_is_checked_out(submodule_harness):
    submodule_harness.run_sonar("run", "--all")
    assert submodule_harness.get_states() == {"a": "DONE"}


def test_submodules_are_fetched_without_a_checkout(submodule_harness):
    config_path = submodule_harness.directory / "gitconfig"
    config_path.write_text('[protocol "file"]\nallow = always\n')
    submodule_harness.update_settings(REPO_PATH=None, REPO_URL=submodule_harness.repository)
    assert (
        "No check failed"
        in submodule_harness.run_sonar("doctor", "tests", env={"GIT_CONFIG_GLOBAL": str(config_path)}).stdout
    )


def test_a_submodule_that_is_not_checked_out_stops_the_run_unless_it_is_disabled(submodule_harness):
    submodule_harness.run_git("-C", "outer", "submodule", "deinit", "inner")
    submodule_harness.update_settings(TEST_COMMAND="true")

    assert "git submodule update --init --recursive" in submodule_harness.run_sonar("run", "--all", code=1).stderr
    assert submodule_harness.get_agent_requests() == []
    submodule_harness.run_git("-C", "outer", "config", "submodule.inner.update", "none")
    submodule_harness.run_sonar("doctor", "tests")
