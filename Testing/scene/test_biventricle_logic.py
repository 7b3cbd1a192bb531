import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from heartmesh import Refusal, mesh_biventricle
from heartmesh.biventricle.phantom import phantom
from heartmesh.core.volume import Volume, affine_matrix, transform
from heartmesh.formats.images import write_volume
from support import host


@pytest.fixture
def logic():
    return host.load_module("BiVContourRecon").BiVContourReconLogic()


def segmentation(path):
    labels, node = (
        host.load(path, "vtkMRMLLabelMapVolumeNode"),
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode"),
    )
    labels.CreateDefaultDisplayNodes()
    assert slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(labels, node)
    return node


def assert_at(model, points_lps, tolerance_mm=0.1):
    assert np.abs(slicer.util.arrayFromModelPoints(model) * [-1, -1, 1] - points_lps).mean() < tolerance_mm


def test_segmentations_under_a_transform_give_models_on_the_anatomy(logic, cine, reconstructed):
    matrix = affine_matrix(Rotation.from_euler("z", 12, degrees=True).as_matrix(), np.array([30.0, -20, 5]))
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(parent, np.diag([-1, -1, 1, 1]) @ matrix @ np.diag([-1, -1, 1, 1]))
    views = [segmentation(cine[0][0]), segmentation(cine[0][1]), host.load(cine[0][2], "vtkMRMLLabelMapVolumeNode")]
    for view in views:
        view.SetAndObserveTransformNodeID(parent.GetID())
    models = logic.process(views)
    assert list(models) == ["lv_endo", "lv_epi", "rv_endo", "wall"]
    assert_at(models["wall"], transform(matrix, reconstructed[0].frames[0].wall.points), 0.3)
    assert views[0].GetModifiedSinceRead()


def test_a_sequence_gives_a_sequence_with_its_browser(logic, ventricles, tmp_path):
    stack, sequence = (
        phantom(ventricles.shape, frames=2).views["sax"],
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode"),
    )
    for number, array in enumerate(stack.array):
        write_volume(tmp_path / f"{number}.nrrd", Volume(array, stack.affine))
        sequence.SetDataNodeAtValue(host.load(tmp_path / f"{number}.nrrd", "vtkMRMLLabelMapVolumeNode"), str(number))
    model = logic.process(sequence)["lv_endo"]
    expected = mesh_biventricle(frames=[sorted(tmp_path.iterdir())])
    frames = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode").GetSequenceNode(model)
    for number, frame in enumerate(expected.frames):
        assert_at(frames.GetNthDataNode(number), frame.surfaces["lv_endo"].points)


def test_empty_input_is_refused(logic):
    for views, cause in (
        ([slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")], "empty"),
        ([None], "not a seg"),
        ([], "no input"),
    ):
        with pytest.raises(Refusal, match=cause):
            logic.process(views)


def test_a_run_keeps_the_unsaved_edit_of_a_sequence_frame(logic):
    sequence = logic.loadSample()[0]
    for number in range(2, 8):
        sequence.RemoveDataNodeAtValue(str(number))
    browser = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.SetSaveChanges(sequence, False)
    browser.SetSelectedItemNumber(1)
    shown = browser.GetProxyNode(sequence).GetSegmentation()
    shown.AddEmptySegment("mine")
    assert logic.process(sequence).browser is not browser
    assert shown.GetSegment("mine")
