import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy.ndimage import binary_dilation

from heartmesh.cli import main
from heartmesh.core import anatomy
from heartmesh.formats.images import read_volume
from heartmesh.formats.meshes import read_surface
from heartmesh.scene import record
from support import host
from support.data import DATA, needs_data


def outputs(panel, kind="Model"):
    return [node for node in record.outputs_of(panel.settings["result"]) if node.IsA(f"vtkMRML{kind}Node")]


def cells(panel):
    table = panel.ui.resultsTable
    return {table.item(row, 0).text(): table.item(row, 1).text() for row in range(table.rowCount)}


@needs_data
def test_panel_console_and_command_line_give_the_same_heart_for_a_real_ct(heart_panel, scratch, tmp_path):
    scan = shutil.copy(DATA / "ct/test/lidc_0001.nii.gz", tmp_path / "scän 1.nii.gz")
    assert main(["whole-heart", str(scan), "--out", str(tmp_path / "out")]) == 0
    heart_panel.ui.input.setCurrentNode(volume := host.load(scan))
    assert host.click(heart_panel) == "Done."
    console = heart_panel.logic.process(volume)
    for (name, model), clicked in zip(console.items(), outputs(heart_panel), strict=True):
        assert host.points_lps(clicked) == pytest.approx(host.points_lps(model), abs=1e-6)
        written = read_surface(next((tmp_path / "out").rglob(f"{name}.vtp")))
        assert np.abs(host.points_lps(model) - written.points).max() < 0.01
    labels = read_volume(tmp_path / "out/labels.nii.gz").array
    for name, value in anatomy.STRUCTURES.items():
        segment = slicer.util.arrayFromSegmentBinaryLabelmap(console.segmentation, name, volume)
        assert np.count_nonzero((segment > 0) != (labels == value)) < 5
    assert cells(heart_panel)["Left ventricle"] == f"{console.report['volumes_ml']['lv']:.1f} ml"
    assert heart_panel.ui.deviceLabel.text.partition(": ")[2]
    assert not any(scratch.iterdir())


def test_a_user_loads_the_sample_corrects_the_result_fits_again_and_reopens_the_scene(heart_panel, scene, tmp_path):
    ui = heart_panel.ui
    assert not ui.reportButton.enabled
    assert "not a volume" in host.click(heart_panel)
    assert "loaded" in host.click(heart_panel, "sampleButton")
    scan, ui.device.currentText = ui.input.currentNode(), "cpu"
    ui.applyButton.click()
    assert ui.applyButton.text == "Cancel"
    host.wait_until(lambda: heart_panel.run is None)
    assert (ui.applyButton.text, ui.deviceLabel.text) == ("Apply", "CPU: as chosen")
    first, (segmentation,) = outputs(heart_panel), outputs(heart_panel, "Segmentation")
    hierarchy = scene.GetSubjectHierarchyNode()
    assert len({hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) for node in (*first, segmentation)}) == 1
    assert all(model.GetDisplayNode().GetVisibility2D() for model in first)
    entries = [model.GetAttribute("Terminologies.TerminologyEntry") for model in first]
    assert "SCT^87878005^Left ventricle" in entries[2]
    assert slicer.modules.terminologies.logic().DeserializeTerminologyEntry(
        entries[0], slicer.vtkSlicerTerminologyEntry()
    )

    ui.showConfidence.checked = True
    assert first[0].GetDisplayNode().GetActiveScalarArray().GetName() == "Confidence"
    ui.showConfidence.checked = False
    assert not first[0].GetDisplayNode().GetScalarVisibility()
    ui.reportButton.click()
    page = Path(host.opened_urls.pop().toLocalFile())
    assert "Synthetic CT" in page.read_text()

    masks = {
        name: slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, name, scan) > 0 for name in anatomy.STRUCTURES
    }
    grown = masks["ra"] | (binary_dilation(masks["ra"], iterations=2) & ~np.any(list(masks.values()), axis=0))
    slicer.util.updateSegmentBinaryLabelmapFromArray(grown.astype(np.uint8), segmentation, "ra", scan)
    before = host.points_lps(first[3]).copy()
    ui.input.setCurrentNode(segmentation)
    assert host.click(heart_panel) == "Done."
    assert float(cells(heart_panel)["Right atrium"].split()[0]) == pytest.approx(grown.sum() * 0.008, rel=0.06)
    assert (host.points_lps(first[3]) == before).all()
    assert not first[3].GetDisplayVisibility()
    assert ((slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "ra", scan) > 0) == grown).all()

    table, points, name = cells(heart_panel), host.points_lps(outputs(heart_panel)[3]).copy(), segmentation.GetName()
    assert scene.WriteToMRB(str(tmp_path / "scène 1.mrb"))
    scene.Clear(False)
    assert (ui.device.currentText, cells(heart_panel), page.exists()) == ("auto", {}, False)
    assert scene.ReadFromMRB(str(tmp_path / "scène 1.mrb"))
    assert (ui.device.currentText, ui.input.currentNode().GetName(), cells(heart_panel)) == ("cpu", name, table)
    assert host.points_lps(outputs(heart_panel)[3]) == pytest.approx(points)

    assert "No folder" in host.click(heart_panel, "exportButton")
    ui.exportFolder.currentPath, ui.solver.currentText, ui.showVolumeMesh.checked = (
        str(tmp_path / "sölver"),
        "opencarp",
        True,
    )
    assert "Exported" in host.click(heart_panel, "exportButton")
    mesh = slicer.util.getNode("Volume mesh")
    assert mesh.GetMesh().GetNumberOfCells() == int(next((tmp_path / "sölver").glob("*.elem")).read_text().split()[0])
    assert mesh.GetDisplayNode().GetActiveScalarArray().GetName() == "ScaledJacobian"
    assert mesh.GetMesh().GetBounds() == pytest.approx(outputs(heart_panel)[7].GetMesh().GetBounds(), abs=0.5)
