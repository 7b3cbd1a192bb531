import shutil

import numpy as np
import pytest
import qt
import slicer

from heartmesh.cli import main
from heartmesh.formats.meshes import read_surface, to_surface
from heartmesh.scene import record
from support import host
from support.data import DATA, needs_data


def output(panel, name):
    return next(node for node in record.outputs_of(panel.settings["result"]) if node.GetName().startswith(name))


@needs_data
@pytest.mark.parametrize(
    ("pattern", "kind"),
    [
        ("acdc/patient001/*frame01_gt.nii.gz", "Segmentation"),
        ("acdc/patient041/*frame11_gt.nii.gz", "LabelMapVolume"),
        ("sliced/heart_01_medium/labels/*.gz", "Segmentation"),
        ("sliced/heart_01_medium/points", None),
    ],
)
def test_panel_console_and_command_line_give_the_same_vertices(ventricle_panel, scratch, tmp_path, pattern, kind):
    files = sorted(DATA.glob(pattern))
    if kind is None:
        views = ventricle_panel.ui.guidePoints.currentPath = str(shutil.copytree(files[0], tmp_path / "pöints [1]"))
    else:
        views = [host.load(file, f"vtkMRML{kind}Node") for file in files]
        for view in views:
            ventricle_panel.ui.views.setCheckState(view, qt.Qt.Checked)
    assert main(["biventricle", *map(str, files), "--out", str(tmp_path / "out")]) == 0
    assert host.click(ventricle_panel) == "Done."
    clicked = host.points_lps(output(ventricle_panel, "Ventricular wall"))
    assert clicked == pytest.approx(host.points_lps(ventricle_panel.logic.process(views)["wall"]), abs=1e-6)
    assert np.abs(clicked - read_surface(tmp_path / "out/wall.vtp").points).max() < 0.01
    assert not any(scratch.iterdir())


def test_the_sample_gives_a_cycle_that_plays_with_its_views_and_survives_saving(ventricle_panel, scene, tmp_path):
    ui = ventricle_panel.ui
    assert "no input" in host.click(ventricle_panel)
    host.click(ventricle_panel, "sampleButton")
    ui.rvWall.value, ui.guidePoints.currentPath = 4, str(tmp_path)
    assert "Both" in host.click(ventricle_panel)
    ui.guidePoints.currentPath = ""
    assert host.click(ventricle_panel) == "Done."
    assert [scene.GetNumberOfNodesByClass(f"vtkMRML{kind}Node") for kind in ("Model", "Segmentation")] == [7, 3]
    assert scene.WriteToMRB(str(tmp_path / "cycle.mrb"))
    scene.Clear(False)
    assert (ui.rvWall.value, ui.views.checkedNodes()) == (3, [])
    assert scene.ReadFromMRB(str(tmp_path / "cycle.mrb"))
    assert (ui.rvWall.value, len(ui.views.checkedNodes())) == (4, 3)

    report, pool = record.report_of(ventricle_panel.settings["result"]), output(ventricle_panel, "LV endocardium")
    volumes = [frame["volumes_ml"]["lv_endo"] for frame in report["frames"]]
    assert report["rv_wall"] == "4 mm"
    (browser,) = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode")
    for number in (0, 4):
        browser.SetSelectedItemNumber(number)
        faces = to_surface(pool.GetPolyData()).faces
        assert np.linalg.det(host.points_lps(pool)[faces]).sum() / 6000 == pytest.approx(volumes[number], abs=0.1)
    series = output(ventricle_panel, "Volume curves").GetNthPlotSeriesNode(0)
    assert slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName()) == pytest.approx(volumes)
    before, after = (host.points_lps(output(ventricle_panel, f"Contours {when}")) for when in ("as", "after"))
    assert 0.5 < np.linalg.norm(before - after, axis=1).mean() < 10
    assert len(host.points_lps(output(ventricle_panel, "Dense cloud"))) > 10_000

    ui.exportFolder.currentPath, ui.allFrames.checked, ui.solver.currentText = str(tmp_path / "solver"), False, "vtu"
    assert host.click(ventricle_panel) == "Done."
    assert len(record.report_of(ventricle_panel.settings["result"])["frames"]) == 1
    assert "Exported" in host.click(ventricle_panel, "exportButton")
    assert any((tmp_path / "solver").glob("*.vtu"))
