import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from heartmesh import mesh_biventricle
from heartmesh.biventricle.network import class_surfaces
from heartmesh.biventricle.pipeline import reconstruct
from heartmesh.biventricle.residuals import contour_distances
from heartmesh.biventricle.slicing import Protocol, beating, cut, misalign, plan, random_coefficients, simulate
from heartmesh.core.contours import Study
from heartmesh.core.mesh import Surface
from heartmesh.core.volume import affine_matrix, transform
from heartmesh.formats.arrays import read_arrays
from heartmesh.formats.meshes import read_surface
from heartmesh.geometry.closest import distances
from heartmesh.geometry.surfaces import similarity
from support.guide_points import write_folder
from support.judges import assert_sound_ventricles


def error_mm(parts, points, truth):
    """The mean distance from the true surfaces, once the offset that no method can see is taken out."""
    points = transform(similarity(points, truth), points)
    return np.mean([distances(truth, faces, points[np.unique(faces)]).mean() for faces in class_surfaces(parts)])


def test_a_misaligned_study_gives_its_heart_and_its_slices_motion(reconstructed, cine, ventricles):
    result, truth = reconstructed[0], cine[1]
    assert error_mm(ventricles.shape.parts, result.frames[0].mesh.points, truth.hearts[0]) < 0.5
    contours = result.study.frames[0]
    found, true = contours.moved(result.corrections).points, contours.moved(truth.corrections).points
    before, after = (
        np.linalg.norm(transform(similarity(each, true), each) - true, axis=1).mean()
        for each in (contours.points, found)
    )
    assert after < 0.35 * before
    assert_sound_ventricles(result.frames[0])


def test_the_folder_holds_every_file_and_they_agree(reconstructed):
    result, out = reconstructed
    report = json.loads((out / "report.json").read_text())
    for name, path in {
        "lv_endo": "surfaces/lv_endo",
        "lv_epi": "surfaces/lv_epi",
        "rv_endo": "surfaces/rv_endo",
        "wall": "wall",
    }.items():
        assert read_surface(out / f"{path}.vtp").volume_ml == pytest.approx(report["volumes_ml"][name], abs=0.01)
    assert np.array_equal(
        read_arrays(out / "state.safetensors", "biventricle state")[0]["fitted"], result.frames[0].mesh.points
    )
    assert len(result.frames[0].cloud) >= 8192
    assert set(result.frames[0].cloud_classes) == {1, 2, 3}
    assert 'Name="SurfaceClass"' in (out / "points.vtp").read_text()
    with (out / "slices.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["slice"] for row in rows[-2:]] == ["4ch", "2ch"]
    assert all(float(row["residual_mm"]) < 0.5 for row in rows[-2:])
    assert (out / "report.html").read_text(encoding="utf-8").count("<polygon") == 17


def test_without_refinement_no_slice_moves_and_the_mesh_follows_the_cloud(cine, ventricles, tmp_path):
    result, parts = mesh_biventricle(cine[0], tmp_path, refine=False, ball_pivoting=True), ventricles.shape.parts
    frame = result.frames[0]
    assert result.corrections == pytest.approx(np.tile(np.eye(4), (len(result.corrections), 1, 1)), abs=1e-9)
    for value, faces in enumerate(class_surfaces(parts), 1):
        assert distances(frame.mesh.points, faces, frame.cloud[frame.cloud_classes == value]).mean() < 0.8
    assert error_mm(parts, frame.mesh.points, cine[1].hearts[0]) < 1.5
    assert len(read_surface(tmp_path / "ball_pivoting.vtp").faces) > 5000


@given(st.integers(0, 9999))
@settings(max_examples=12)
def test_any_heart_protocol_and_pose_gives_a_sound_mesh_on_its_contours(ventricles, seed):
    rng, model = np.random.default_rng(seed), ventricles.shape
    heart = beating(model, random_coefficients(model, rng), rng.uniform(-0.5, 1))
    study = simulate(model.parts, heart, "strong", Protocol.random(rng), rng)[0]
    pose = affine_matrix(Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.6, 1.1), rng.normal(0, 200, 3))
    slices = [
        replace(
            each, origin=transform(pose, each.origin), normal=pose[:3, :3] @ each.normal / np.linalg.norm(pose[:3, 0])
        )
        for each in study.slices
    ]
    result = reconstruct(Study(slices, [study.frames[0].moved(pose)]), ventricles)
    assert_sound_ventricles(result.frames[0])
    assert max(result.report["frames"][0]["contour_distance_mm"][name] for name in ("lv_endo", "lv_epi")) < 1.2
    assert result.volumes_ml["lv_endo"] == pytest.approx(
        Surface(transform(pose, heart), model.parts.lv).volume_ml, rel=0.2
    )


def test_a_slice_from_another_phase_is_set_aside_by_name(ventricles):
    rng, model = np.random.default_rng(1), ventricles.shape
    study = simulate(model.parts, model.parts.mean, "mild", Protocol(), rng)[0]
    contours = study.frames[0]
    own = contours.slices == 6
    contours.points[own] = contours.points[own].mean(0) + 1.45 * (contours.points[own] - contours.points[own].mean(0))
    result = reconstruct(study, ventricles)
    assert result.report["set_aside"] == ["sax 6"]
    assert error_mm(model.parts, result.frames[0].mesh.points, model.parts.mean) < 0.4


def test_left_out_distances_are_those_of_fitting_again(ventricles):
    rng, model = np.random.default_rng(2), ventricles.shape
    study = simulate(
        model.parts, beating(model, random_coefficients(model, rng), 0), "medium", Protocol(noise_mm=0.3), rng
    )[0]
    rows, contours = {row["slice"]: row for row in reconstruct(study, ventricles).report["slices"]}, study.frames[0]
    for number in (4, 7):
        without = (
            reconstruct(Study(study.slices, [contours[contours.slices != number]]), ventricles).frames[0].mesh.points
        )
        found = contour_distances(model.parts, without, contours[contours.slices == number])[1].mean()
        assert rows[f"sax {number}"]["left_out_mm"] == pytest.approx(found, rel=0.2)


def test_a_cycle_has_one_correction_a_slice_and_the_true_ejection_fraction(ventricles, tmp_path):
    rng, model, protocol = np.random.default_rng(3), ventricles.shape, Protocol(noise_mm=0.3, open_base=True)
    coefficients = random_coefficients(model, rng)
    hearts = [beating(model, coefficients, np.sin(np.pi * n / 16) ** 2) for n in range(16)]
    slices = plan(model.parts, hearts[0], protocol, rng)
    motion = misalign(slices, "medium", rng)
    study = Study(slices, [cut(model.parts, heart, slices, motion, protocol, rng) for heart in hearts])
    result = mesh_biventricle(write_folder(tmp_path / "points", study), tmp_path / "out")
    true = np.array([Surface(heart, model.parts.lv).volume_ml for heart in hearts])
    cycle = result.report["cycle"]
    assert cycle["lv"]["ejection_fraction_percent"] == pytest.approx(100 * (1 - true.min() / true.max()), abs=3)
    assert [frame["volumes_ml"]["lv_endo"] for frame in result.report["frames"]] == pytest.approx(true, rel=0.08)
    assert cycle["global_strain_percent"] == pytest.approx(
        ventricles.measurer.strains_percent(hearts[8], hearts[0]), abs=4
    )
    assert len({frame["slices"][4]["shift_mm"] for frame in result.report["frames"][:3]}) == 1
    assert np.array_equal(read_surface(tmp_path / "out/frame_015/wall.vtp").faces, result.frames[0].wall.faces)
    assert "<polyline" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_file_name_is_never_a_formula_or_markup(cine, tmp_path):
    (tmp_path / "=1+<i>.nii.gz").write_bytes(cine[0][0].read_bytes())
    mesh_biventricle(tmp_path / "=1+<i>.nii.gz", tmp_path / "out")
    assert (tmp_path / "out/slices.csv").read_text().splitlines()[1].startswith("'=1+<i>")
    assert "<i>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_editing_a_result_does_not_reach_the_kept_model(reconstructed, ventricles):
    assert not np.shares_memory(reconstructed[0].frames[0].mesh.faces, ventricles.shape.template.faces)
