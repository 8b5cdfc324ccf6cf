import pytest

from tests.support.seeding import create_workspace


@pytest.fixture
def workspace(tmp_path):
    return create_workspace(tmp_path / "workspace")
