import pytest
from hypothesis import settings

from heartmesh import mesh_whole_heart
from heartmesh.formats.images import write_volume
from heartmesh.wholeheart.phantom import phantom
from heartmesh.wholeheart.template import load_template

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def template():
    return load_template()


@pytest.fixture(scope="session")
def synthetic(template, tmp_path_factory):
    """A synthetic CT's file, and the heart that it shows."""
    scan, heart = phantom(template)
    path = tmp_path_factory.mktemp("synthetic") / "scan.nii.gz"
    write_volume(path, scan)
    return path, heart


@pytest.fixture(scope="session")
def meshed(synthetic, tmp_path_factory):
    """The synthetic CT's result, and its folder."""
    out = tmp_path_factory.mktemp("meshed")
    return mesh_whole_heart(synthetic[0], out), out
