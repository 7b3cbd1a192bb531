import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.core import anatomy
from heartmesh.core.volume import Volume, affine_matrix
from heartmesh.formats.headers import read_header
from heartmesh.formats.images import open_phases, read_volume, write_volume
from heartmesh.formats.labels import read_labels
from heartmesh.geometry.raster import rasterise
from support import copies, host


@pytest.fixture
def logic():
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


def test_a_region_of_interest_crops_the_scan_under_its_transform(logic, synthetic, meshed):
    volume, roi = host.load(synthetic[0]), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode")
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(parent, affine_matrix(np.eye(3), np.array([0, 0, 900])))
    volume.SetAndObserveTransformNodeID(parent.GetID())
    centre = meshed[0].heart.points.mean(0) * [-1, -1, 1]
    with pytest.raises(Refusal, match="not placed"):
        logic.process(volume, roi=roi)
    roi.SetCenter(*centre)
    roi.SetSize(200, 200, 110)
    with pytest.raises(Refusal, match="outside"):
        logic.process(volume, roi=roi)
    roi.SetCenter(*(centre + np.array([0, 0, 885])))
    outputs = logic.process(volume, roi=roi)
    assert outputs.report["outside_scan"]["aorta"] > 0.2
    assert outputs.report["volumes_ml"]["lv"] == pytest.approx(meshed[0].volumes_ml["lv"], rel=0.06)
    assert outputs.segmentation.GetTransformNodeID() == parent.GetID()


def test_a_segmentation_gives_the_mesh_of_its_label_map(logic, meshed, tmp_path):
    labels = meshed[0].labels
    cut = labels.crop(
        (slice(0, int(np.argwhere(labels.array == anatomy.LA)[:, 0].max()) - 3), slice(0, 156), slice(0, 156))
    )
    write_volume(tmp_path / "cut.nrrd", cut)
    node = host.load_segmentation(tmp_path / "cut.nrrd")
    with pytest.raises(Refusal, match="No segment"):
        logic.process(node)
    names = (
        "Myocardium",
        "left atrium",
        "left ventricle of heart",
        "heart_atrium_right",
        "RV",
        "Aorta",
        "pulmonary_artery",
    )
    for number, name in enumerate(names):
        node.GetSegmentation().GetNthSegment(number).SetName(name)
    expected = mesh_whole_heart(tmp_path / "cut.nrrd", labels="heartmesh").surfaces["la"].points
    assert np.abs(host.points_lps(logic.process(node)["la"]) - expected).max() < 0.01


def test_a_volume_sequence_gives_sequences_in_its_own_browser(logic, beat, tmp_path):
    sequence, browser = map(slicer.mrmlScene.AddNewNodeByClass, ("vtkMRMLSequenceNode", "vtkMRMLSequenceBrowserNode"))
    for number, percent in ((0, "0"), (2, "40")):
        write_volume(tmp_path / "phase.nrrd", beat[0][number])
        sequence.SetDataNodeAtValue(host.load(tmp_path / "phase.nrrd"), percent)
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    outputs = logic.process(sequence)
    assert (outputs.browser, outputs.chart.GetNumberOfPlotSeriesNodes()) == (browser, 4)
    browser.SetSelectedItemNumber(1)
    pool = slicer.util.arrayFromSegmentBinaryLabelmap(outputs.segmentation, "lv", browser.GetProxyNode(sequence))
    assert np.count_nonzero(pool) * 0.008 == pytest.approx(beat[1][2].surface([anatomy.LV]).volume_ml, rel=0.1)

    storage = slicer.vtkMRMLVolumeSequenceStorageNode()
    storage.SetFileName(str(tmp_path / "beat.seq.nrrd"))
    assert storage.WriteData(sequence)
    for read, number in zip(open_phases(tmp_path / "beat.seq.nrrd"), (0, 2), strict=True):
        assert np.array_equal(read().array, beat[0][number].array)
        assert read().affine == pytest.approx(beat[0][number].affine)


def test_a_cropped_and_layered_file_from_slicer_gives_the_label_map_back(synthetic, tmp_path):
    grid = read_volume(synthetic[0]).grid
    write_volume(tmp_path / "labels.nrrd", labels := Volume(rasterise(synthetic[1], grid, range(1, 8)), grid.affine))
    given, node = host.load(tmp_path / "labels.nrrd", "vtkMRMLLabelMapVolumeNode"), slicer.vtkMRMLSegmentationNode()
    slicer.mrmlScene.AddNode(node).SetReferenceImageGeometryParameterFromVolumeNode(given)
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(given, node)
    segmentation = node.GetSegmentation()
    for number, title in enumerate(anatomy.TITLES.values()):
        segmentation.GetNthSegment(number).SetName(title)
    (overlapping := slicer.vtkSegment()).DeepCopy(segmentation.GetNthSegment(0))
    overlapping.SetName("Notes")
    segmentation.AddSegment(overlapping, "notes")
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetCropToMinimumExtent(True)
    storage.SetFileName(str(file := tmp_path / "heart.seg.nrrd"))
    assert storage.WriteData(node)
    assert (read_header(file).components, read_header(file).size < grid.shape) == (2, True)
    found = read_labels(file, "heartmesh")
    assert found.grid.matches(grid)
    assert np.array_equal(found.array, labels.array)
