import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.core import anatomy
from support import copies
from support.data import ROOT

slicer = pytest.importorskip("slicer")
host = pytest.importorskip("support.host")


@pytest.fixture
def logic():
    host.start()
    return host.load_module("LinFloHeart").LinFloHeartLogic()


def test_a_volume_node_gives_the_models_that_slicer_reads_from_the_files(logic, synthetic, tmp_path):
    sitk.WriteImage(copies.turned(copies.permuted(sitk.ReadImage(synthetic[0]))), tmp_path / "scän 1.nrrd")
    mesh_whole_heart(tmp_path / "scän 1.nrrd", tmp_path / "out")
    volume, stages = host.load(tmp_path / "scän 1.nrrd"), []
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    volume.SetAndObserveTransformNodeID(parent.GetID())
    models = logic.process(volume, progress=lambda stage, fraction: stages.append(fraction))
    assert list(models) == [*anatomy.STRUCTURES, "lv_wall"]
    assert stages == sorted(stages)
    assert stages[-1] == 1
    for name, model in models.items():
        read = host.load(next((tmp_path / "out").rglob(f"{name}.vtp")), "vtkMRMLModelNode")
        assert slicer.util.arrayFromModelPoints(model) == pytest.approx(
            slicer.util.arrayFromModelPoints(read), abs=0.05
        )
        assert model.GetTransformNodeID() == parent.GetID()
    centre = slicer.util.arrayFromModelPoints(models["lv"]).mean(0)
    assert centre[0] < slicer.util.arrayFromModelPoints(models["ra"]).mean(0)[0]  # in RAS, left is negative


def test_a_refusal_crosses_the_process_and_leaves_the_scene_alone(logic):
    volume = slicer.util.addVolumeFromArray(np.zeros((60, 60, 60), np.int16))
    count = slicer.mrmlScene.GetNumberOfNodes()
    for node, cause in ((volume, "constant"), (None, "not a volume")):
        with pytest.raises(Refusal, match=cause):
            logic.process(node)
    assert slicer.mrmlScene.GetNumberOfNodes() == count


def test_the_slicer_process_never_imports_torch(synthetic):
    code = f"""
import sys
from support import host
host.start()
models = host.load_module("LinFloHeart").LinFloHeartLogic().process(host.load({str(synthetic[0])!r}), refine=False)
assert len(models) == 8 and not {{"torch", "pymeshlab"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "Testing", check=True)
