import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in as many processes as there are cores

import numpy as np
import pytest
from hypothesis import settings

from heartmesh import mesh_biventricle, mesh_whole_heart
from heartmesh.biventricle.model import kept_model
from heartmesh.biventricle.phantom import phantom as cine_phantom
from heartmesh.core.resources import BIVENTRICLE_MODEL
from heartmesh.core.volume import Grid, Volume
from heartmesh.formats.images import write_volume
from heartmesh.wholeheart.dressing import dress
from heartmesh.wholeheart.phantom import chest_labels, phantom
from heartmesh.wholeheart.template import load_template
from support.painting import beating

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


@pytest.fixture(scope="session")
def ventricles():
    """The shipped biventricle model."""
    return kept_model(BIVENTRICLE_MODEL)


@pytest.fixture(scope="session")
def cine(ventricles, tmp_path_factory):
    """A synthetic study of one frame: its three files, and its truth."""
    study, folder = cine_phantom(ventricles.shape), tmp_path_factory.mktemp("cine")
    for name, view in study.views.items():
        write_volume(folder / f"{name}.nii.gz", Volume(view.array[0], view.affine))
    return [folder / f"{name}.nii.gz" for name in study.views], study


@pytest.fixture(scope="session")
def reconstructed(cine, tmp_path_factory):
    out = tmp_path_factory.mktemp("reconstructed")
    return mesh_biventricle(cine[0], out), out


@pytest.fixture(scope="session")
def beat(template):
    """Five phases of a synthetic gated CT, and their true meshes."""
    grid = Grid.around(template.points, 2.0, 36)
    tissues = dress(template, Volume(chest_labels(grid), grid.affine), np.random.default_rng(0))
    return beating(tissues, template, 5, voxel_mm=2.0)
