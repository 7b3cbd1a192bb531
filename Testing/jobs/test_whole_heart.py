import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.cli import main
from heartmesh.core import anatomy
from heartmesh.core.resources import WHOLE_HEART_MODEL
from heartmesh.core.volume import Volume
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.complexes import template_hash
from heartmesh.formats.images import read_volume, write_volume
from heartmesh.formats.meshes import read_complex, read_surface, write_mesh
from heartmesh.geometry.raster import dice, rasterise
from heartmesh.geometry.remeshing import Editor
from heartmesh.geometry.surfaces import is_closed_manifold
from heartmesh.jobs.whole_heart import FILES
from heartmesh.wholeheart.phantom import phantom
from heartmesh.wholeheart.state import read_state
from support.dicom import write_slices
from support.judges import assert_sound


def mean_dice(result, heart):
    truth = rasterise(heart, result.labels.grid, anatomy.STRUCTURES.values())
    return np.mean([dice(result.labels.array == value, truth == value) for value in range(1, 6)])


def mean_distance_mm(a, b):
    return np.linalg.norm(a.mesh.points - b.mesh.points, axis=1).mean()


def test_a_synthetic_ct_gives_its_heart(meshed, synthetic):
    assert meshed[0].report["modality"] == "ct"
    assert mean_dice(meshed[0], synthetic[1]) > 0.9
    assert_sound(meshed[1])


def test_a_synthetic_mr_of_a_child_gives_its_heart(template, tmp_path):
    scan, heart = phantom(template, "mr", seed=2)
    write_volume(tmp_path / "mr.nrrd", Volume(scan.array, np.diag([0.6, 0.6, 0.6, 1]) @ scan.affine))
    result = mesh_whole_heart(tmp_path / "mr.nrrd")
    assert result.report["modality"] == "mr"
    assert mean_dice(result, heart.moved(0.6 * heart.points)) > 0.83


def test_the_folder_holds_every_file_and_they_agree(meshed, synthetic):
    result, out = meshed
    assert {file.relative_to(out).as_posix() for file in out.rglob("*") if file.is_file()} == {
        *FILES,
        "report.json",
        "report.html",
    }
    report, labels, heart = (
        json.loads((out / "report.json").read_text()),
        read_volume(out / "labels.nii.gz"),
        read_complex(out / "heart.vtp"),
    )
    assert report["format_version"] == 1
    assert labels.affine == pytest.approx(read_volume(synthetic[0]).affine)
    assert len(np.unique(np.sort(heart.faces), axis=0)) == len(heart.faces)
    for name, value in anatomy.STRUCTURES.items():
        surface = read_surface(out / "surfaces" / f"{name}.vtp")
        assert is_closed_manifold(surface.faces)
        assert np.array_equal(surface.points, heart.surface([value]).points)
        assert report["volumes_ml"][name] == result.volumes_ml[name] == pytest.approx(surface.volume_ml, abs=0.01)
        assert (labels.array == value).sum() * labels.grid.voxel_ml == pytest.approx(surface.volume_ml, rel=0.02)


def test_the_state_rebuilds_the_mesh(meshed, template):
    state = read_state(meshed[1] / "state.safetensors")
    assert state.template_hash == template_hash(template)
    assert state.deformation(template.points) + state.repairs == pytest.approx(meshed[0].mesh.points, abs=1e-3)


def test_the_refinement_starts_from_the_networks_mesh(meshed, synthetic, template, tmp_path):
    alone = mesh_whole_heart(synthetic[0], tmp_path, refine=False)
    refined = read_state(meshed[1] / "state.safetensors").deformation
    assert len(read_state(tmp_path / "state.safetensors").deformation.flows) == 1 < len(refined.flows)
    assert replace(refined, flows=refined.flows[:1])(template.points) == pytest.approx(alone.mesh.points, abs=1e-3)
    assert 0.8 < mean_dice(alone, synthetic[1]) < mean_dice(meshed[0], synthetic[1])


def test_a_dicom_folder_gives_the_same_mesh_and_leaks_no_name(meshed, synthetic, tmp_path, capsys):
    write_slices(read_volume(synthetic[0]), tmp_path / "<b>study")
    assert main(["whole-heart", str(tmp_path / "<b>study"), "--out", str(tmp_path / "out")]) == 0
    assert read_surface(tmp_path / "out/heart.vtp").points == pytest.approx(meshed[0].heart.points, abs=0.05)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Secret" not in page + (tmp_path / "out/report.json").read_text() + "".join(capsys.readouterr())
    assert "&lt;b&gt;study" in page
    assert page.count("<figure>") == 15


def test_a_few_nan_voxels_do_no_harm(meshed, synthetic, tmp_path):
    scan = read_volume(synthetic[0])
    array = scan.array.astype(np.float32)
    array.flat[np.random.default_rng(0).integers(array.size, size=3000)] = [np.nan, np.inf, -np.inf] * 1000
    write_volume(tmp_path / "nan.nrrd", Volume(array, scan.affine))
    assert mean_distance_mm(mesh_whole_heart(tmp_path / "nan.nrrd", tmp_path / "out"), meshed[0]) < 0.2


def test_a_tight_crop_gives_the_same_heart(synthetic, tmp_path):
    scan = read_volume(synthetic[0])
    write_volume(tmp_path / "crop.mha", scan.crop(scan.grid.box(synthetic[1].surface(range(1, 6)).points, 1)))
    assert mean_dice(mesh_whole_heart(tmp_path / "crop.mha"), synthetic[1]) > 0.9


def test_a_users_coarse_template_keeps_its_own_triangles(synthetic, template, tmp_path):
    heart = template.only(anatomy.STRUCTURES.values())
    kinds, patches = np.unique(np.c_[heart.sides, heart.face_ids], axis=0, return_inverse=True)
    editor = Editor(heart.points, heart.faces, patches.ravel())
    editor.collapse_short_edges(1.7, 3.0)
    points, faces, patches = editor.result()
    own = replace(heart, points=points + 300, faces=faces, sides=kinds[patches, :2], face_ids=kinds[patches, 2])
    assert len(faces) < 0.7 * len(heart.faces)
    write_mesh(tmp_path / "own.vtp", own)
    result = mesh_whole_heart(synthetic[0], tmp_path / "out", template=tmp_path / "own.vtp")
    assert np.array_equal(result.heart.faces, faces)
    assert mean_dice(result, synthetic[1]) > 0.89


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: np.full_like(a, 40), "constant"),
        (lambda a: np.full(a.shape, np.nan, np.float32), "constant"),
        (lambda a: a[:44], "No heart"),
        (lambda a: np.random.default_rng(0).normal(0, 300, a.shape).astype(np.int16), "No heart"),
        (lambda a: a[70:71], "2D"),
        (lambda a: a[70:75], "covers the heart"),
    ],
)
def test_a_refusal_exits_with_2_names_the_cause_and_leaves_nothing(synthetic, tmp_path, capsys, change, cause):
    scan = read_volume(synthetic[0])
    write_volume(tmp_path / "bad.mha", Volume(change(scan.array), scan.affine))
    assert main(["whole-heart", str(tmp_path / "bad.mha"), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "abacus"}, "abacus"),
        ({"model": __file__}, "damaged"),
        ({"template": __file__}, "not a triangle mesh"),
        ({"labels": "who"}, "no label scheme"),
        ({"modality": "pet"}, "not a modality"),
    ],
)
def test_bad_options_are_refused(synthetic, options, cause):
    with pytest.raises(Refusal, match=cause):
        mesh_whole_heart(synthetic[0], **options)


def test_edited_labels_survive_a_rerun(meshed, synthetic, tmp_path):
    out = shutil.copytree(meshed[1], tmp_path / "out")
    (out / "labels.nii.gz").write_bytes(b"an afternoon's corrections")
    with pytest.raises(Refusal, match="has been changed"):
        mesh_whole_heart(synthetic[0], out)
    assert (out / "labels.nii.gz").read_bytes() == b"an afternoon's corrections"


def test_a_model_without_a_border_network_still_gives_the_heart(synthetic, meshed, tmp_path):
    weights, facts = read_arrays(WHOLE_HEART_MODEL, "whole-heart model")
    del facts["recipe"]["border"], facts["recipe"]["phases"][2]
    weights = {name: value for name, value in weights.items() if not name.startswith("border")}
    write_arrays(tmp_path / "older", "whole-heart model", weights, facts)
    assert mesh_whole_heart(synthetic[0], model=tmp_path / "older").volumes_ml == pytest.approx(
        meshed[0].volumes_ml, rel=0.2
    )
