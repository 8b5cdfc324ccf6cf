import os
import time
from unittest import mock

import pytest

from tests.support.agent_harness import AgentHarness
from tests.support.executables import require_executable
from tests.support.fake_model_server import FakeModelServer


@pytest.fixture
def agent_harness(tmp_path):
    return AgentHarness(tmp_path)


@pytest.fixture
def model_server():
    with FakeModelServer() as server:
        yield server


@pytest.fixture
def create_real_agent(agent_harness, model_server):
    """Return a factory of real CLI agents that see only a temporary home, a dummy key and `model_server`."""

    def create_agent(cli, script, *, subscription=False, env=None, **settings):
        require_executable(cli)
        model_server.script = script
        environment = model_server.build_environment(cli, agent_harness.home, subscription=subscription) | (env or {})
        os.environ.clear()
        os.environ.update(environment)
        time.tzset()
        return agent_harness.create_agent(AGENT_CLI=cli, **settings)

    with mock.patch.dict(os.environ):
        yield create_agent
    time.tzset()
