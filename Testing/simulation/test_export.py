import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from simulation import readers
from simulation.ellipsoid import PART, ellipsoid

from heartmesh import Refusal, export_result
from heartmesh.cli import main
from heartmesh.formats.ventricle_state import read_ventricle_state, write_ventricle_state
from heartmesh.jobs.export import PARTS, ExportJob
from heartmesh.simulation import pipeline, stl
from heartmesh.simulation.model import Model
from heartmesh.simulation.template_files import volume_template_for
from support.data import ROOT
from support.judges import meshlab_intersections

VEINS = {f"{side}_{level}_pulmonary_vein" for side in ("left", "right") for level in ("superior", "inferior")}


@pytest.fixture
def quick(monkeypatch):
    """Puts a small mesh in the pipeline's place, for the tests that are about folders."""
    model = Model(PART, ellipsoid(4, 1)[0], None, None, 1)
    monkeypatch.setattr(pipeline, "build_model", lambda *_, **__: (model, {}))


def twist(grid, low, high):
    """The mean of sin(2 helix) in a layer of the LV's middle, about the muscle's own axis. Right-handed is positive."""
    nodes, elements = readers.geometry(grid)
    centres, is_lv = nodes[elements].mean(1), readers.on_cells(grid, "Region") == 1
    depth, height = (readers.on_points(grid, name)[elements].mean(1) for name in ("Transmural", "ApexToBase"))
    apex, base = (centres[is_lv & (np.abs(height - level) < 0.1)].mean(0) for level in (0.2, 0.6))
    chosen = is_lv & (depth > low) & (depth < high) & (height > 0.3) & (height < 0.6)
    axis, fibres = (base - apex) / np.linalg.norm(base - apex), readers.on_cells(grid, "Fibre")[chosen]
    around = np.cross(axis, centres[chosen] - apex)
    return np.mean(2 * (fibres @ axis) * (fibres * around).sum(1) / np.linalg.norm(around, axis=1))


@pytest.mark.parametrize(
    ("part", "solver", "faces", "regions"),
    [
        (None, "fenicsx", {"ENDO", "EPI", "BASE"}, {1, 8, 9}),
        ("left-heart-blood", "svmultiphysics", {"aorta_cap", "lv_endocardium", *VEINS}, {2, 3, 6}),
        ("right-heart-blood", "opencarp", {"pulmonary_artery_cap", "superior_vena_cava", "rv_septum"}, {4, 5, 7}),
        ("whole-heart", "vtu", {"lv_inner", "ra_outer", "aorta_rim", "inferior_vena_cava_rim"}, {1, 2, 4, 5, 6, 7}),
    ],
)
def test_each_part_of_a_whole_heart_is_ready_for_a_solver(
    meshed, template, tmp_path, monkeypatch, part, solver, faces, regions
):
    for optional in ("tetgen", "pymeshlab"):
        monkeypatch.setitem(sys.modules, optional, None)
    walls = {"rv_wall_mm": 3.5, "atrial_wall_mm": 1.8} if part == "whole-heart" else {}
    report = export_result(meshed[1], tmp_path / "out", solver=solver, part=part, preview=tmp_path / "p.vtu", **walls)
    mesh, preview = getattr(readers, f"read_{solver}")(tmp_path / "out"), readers.read_vtk(tmp_path / "p.vtu")
    readers.assert_solver_ready(mesh)
    assert abs(readers.volume_error_percent(mesh, meshed[1], report["part"])) < 0.5
    assert faces <= set(mesh.faces)
    assert set(mesh.regions.tolist()) == regions
    assert np.array_equal(mesh.elements, volume_template_for(report["part"], template).solid.tetrahedra)
    assert (report["tetrahedra"], report["nodes"]) == (len(mesh.elements), len(mesh.nodes))
    assert np.abs(readers.geometry(preview)[0] - mesh.nodes).max() < 1e-4
    assert report["quality"]["least_scaled_jacobian"] == pytest.approx(
        readers.on_cells(preview, "ScaledJacobian").min(), abs=1e-3
    )
    if part is None:
        assert twist(preview, 0, 0.2) > 0.7 > -0.7 > twist(preview, 0.8, 1)
    if walls:
        wanted = {"rv_wall": 3.5, "la_wall": 1.8, "ra_wall": 1.8, "aorta_wall": 2, "pulmonary_artery_wall": 2}
        assert readers.percent_of_walls_at_thickness(mesh, wanted) > 95


def test_a_mirrored_sequence_gets_a_left_handed_helix_and_its_motion(reconstructed, tmp_path):
    state = read_ventricle_state(reconstructed[1] / "state.safetensors")
    first, mirrored = (
        state.points * np.float32([-1, 1, 1]),
        replace(state.template, faces=state.template.faces[:, ::-1]),
    )
    for number, points in enumerate((first, 0.9 * first)):
        write_ventricle_state(
            tmp_path / f"frame_{number:03d}/state.safetensors", state.template, mirrored.moved(points)
        )
    (tmp_path / "report.json").write_text(json.dumps({"format_version": 1, "job": "biventricle", "frames": [{}, {}]}))
    assert main(["export", str(tmp_path), "--solver", "vtu", "--out", str(tmp_path / "out")]) == 0
    mesh, grid = readers.read_vtu(tmp_path / "out"), readers.read_vtk(tmp_path / "out/mesh.vtu")
    readers.assert_solver_ready(mesh)
    assert abs(readers.volume_error_percent(mesh, reconstructed[1], "biventricle")) < 0.5
    assert len(mesh.faces) == 7
    assert twist(grid, 0.8, 1) > 0.7 and twist(grid, 0, 0.2) < -0.3  # the septum's right side counts as a lining
    frame = readers.read_vtk(tmp_path / "out/motion/frame_001.vtp")
    assert np.abs(readers.on_points(frame, "Displacement") + 0.1 * readers.geometry(frame)[0]).max() < 0.1


def test_an_edge_length_remeshes_and_keeps_the_faces(meshed, tmp_path):
    pytest.importorskip("tetgen")
    export_result(meshed[1], tmp_path, solver="vtu", edge_length_mm=3)
    mesh = readers.read_vtu(tmp_path)
    boundary = np.vstack([*mesh.faces.values()])
    readers.assert_solver_ready(mesh)
    assert set(mesh.faces) == {"inner", "outer", "mitral_rim", "aortic_rim"}
    assert abs(readers.volume_error_percent(mesh, meshed[1], "lv-wall")) < 0.5
    assert np.median(np.linalg.norm(np.subtract(*mesh.nodes[boundary[:, :2].T]), axis=1)) == pytest.approx(3, rel=0.15)
    assert len(meshlab_intersections(mesh.nodes, boundary)) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--solver abaqus", "not a solver"),
        ("--part lv-wall", "no part 'lv-wall'"),
        ("--edge-length 0.001", "out of range"),
        ("--edge-length nan", "out of range"),
        ("--edge-length 0.3", "million tetrahedra"),
        ("--edge-length 2", "pip install tetgen"),
        ("--helix-degrees 60 -600", "out of range"),
        ("--rv-wall-mm 4", "cannot be changed here"),
    ],
)
def test_a_refusal_exits_with_2_and_leaves_nothing(reconstructed, tmp_path, capsys, monkeypatch, arguments, cause):
    monkeypatch.setitem(sys.modules, "tetgen", None)
    assert (
        main(["export", str(reconstructed[1]), "--solver", "vtu", "--out", str(tmp_path / "out"), *arguments.split()])
        == 2
    )
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_folders_that_hold_no_result_are_refused(reconstructed, tmp_path):
    damaged = shutil.copytree(reconstructed[1], tmp_path / "damaged")
    (damaged / "state.safetensors").write_bytes(b"cut off")
    for result, cause in ((tmp_path, "not a result"), (damaged / "wall.vtp", "not a result"), (damaged, "damaged")):
        with pytest.raises(Refusal, match=cause):
            export_result(result, tmp_path / "out", solver="vtu")
    with pytest.raises(Refusal, match="their own input"):
        export_result(damaged, damaged, solver="vtu", overwrite=True)
    assert not (tmp_path / "out").exists()


def test_a_full_disk_leaves_no_folder(reconstructed, tmp_path, monkeypatch, capsys, quick):
    def write_one_file(path, *_):
        if path.parent.name == "faces":
            raise OSError("No space left on device")
        path.write_bytes(b"solid")

    monkeypatch.setattr(stl, "write_stl", write_one_file)
    assert main(["export", str(reconstructed[1]), "--solver", "stl", "--out", str(tmp_path / "out")]) == 2
    assert "No space left" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_only_its_own_untouched_files_are_replaced_unasked(reconstructed, tmp_path, quick):
    job = ExportJob(str(reconstructed[1]), str(tmp_path), "stl")
    (tmp_path / "boundary.stl").write_text("someone's")
    with pytest.raises(Refusal, match="not part of"):
        job.run()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["someone's"]
    replace(job, overwrite=True).run()
    ExportJob(**json.loads(json.dumps(asdict(job)))).run()
    with pytest.raises(Refusal, match="holds biventricle for stl"):
        replace(job, solver="vtu").run()
    with pytest.raises(Refusal, match="written by `heartmesh export`"):
        export_result(tmp_path, tmp_path / "again", solver="stl")
    (tmp_path / "faces/rim.stl").write_text("edited")
    with pytest.raises(Refusal, match="has been changed"):
        job.run()


def test_the_job_and_its_pipeline_import_without_torch():
    code = "import sys, heartmesh.jobs.export, heartmesh.simulation.pipeline; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
    assert PARTS["whole-heart"][0] == "lv-wall"
