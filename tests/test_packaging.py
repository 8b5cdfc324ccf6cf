"""The plugin's symlinks must not cause files to be omitted from a distribution."""

from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from tests.support.executables import REPOSITORY_ROOT


@pytest.mark.parametrize(("builder_class", "path_prefix"), [(SdistBuilder, ""), (WheelBuilder, "orchestrator/bundled")])
def test_a_distribution_has_every_skill_and_guide(builder_class, path_prefix):
    included_paths = {
        Path(file.distribution_path) for file in builder_class(str(REPOSITORY_ROOT)).recurse_included_files()
    }
    expected_paths = {
        path_prefix / path.relative_to(REPOSITORY_ROOT)
        for directory_name in ("skills", "guides")
        for path in (REPOSITORY_ROOT / directory_name).rglob("*.md")
    }
    assert expected_paths and expected_paths <= included_paths
