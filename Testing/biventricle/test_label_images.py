"""However a study's label images are saved, they give the same mesh."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from heartmesh import Refusal, mesh_biventricle
from heartmesh.biventricle.phantom import phantom
from heartmesh.cli import main
from heartmesh.core.volume import Volume, affine_matrix
from heartmesh.formats.headers import read_header, read_voxels
from heartmesh.formats.images import write_volume
from support.judges import assert_sound_ventricles


def resaved(files, folder, change, suffix=".nii.gz"):
    paths = [folder / f"{number}{suffix}" for number in range(len(files))]
    for number, (file, path) in enumerate(zip(files, paths, strict=True)):
        header = read_header(file)
        write_volume(path, change(number, Volume(read_voxels(header.reader), header.affine)))
    return paths


def assert_same(result, expected, tolerance_mm=0.05):
    assert np.linalg.norm(result.frames[0].mesh.points - expected.frames[0].mesh.points, axis=1).mean() < tolerance_mm


def test_each_view_may_have_its_own_numbering(cine, reconstructed, tmp_path):
    tables = np.array([[0, 3, 2, 1], [0, 500, 205, 600], [0, 2, 1, 7]], np.float32)
    assert_same(
        mesh_biventricle(resaved(cine[0], tmp_path, lambda n, v: Volume(tables[n][v.array], v.affine))),
        reconstructed[0],
    )


def test_atria_on_long_axis_views_are_not_taken_for_the_rv(cine, reconstructed, ventricles, tmp_path):
    parts, heart = ventricles.shape.parts, cine[1].hearts[0]

    def with_atria(number, view):
        array = view.array.copy()
        for value, valve in ((4, "mitral_valve"), (5, "tricuspid_valve")) if number else ():
            centre = heart[parts.vertices(valve)].mean(0) + 14 * parts.up
            array[(array == 0) & (np.linalg.norm(view.grid.points() - centre, axis=-1) < 22)] = value
        return Volume(array, view.affine)

    assert_same(mesh_biventricle(resaved(cine[0], tmp_path, with_atria)), reconstructed[0])


def test_papillary_muscles_and_specks_do_not_count(cine, reconstructed, tmp_path):
    def untidy(number, view):
        array = view.array.copy()
        array[ndimage.binary_erosion(array == 1, np.ones((1, 23, 23)))] = 2
        array[:, 3, 3] = 1
        return Volume(array, view.affine)

    assert_same(mesh_biventricle(resaved(cine[0], tmp_path, untidy)), reconstructed[0])


def test_axis_order_and_view_order_do_not_matter(cine, reconstructed, tmp_path):
    for number, file in enumerate(cine[0]):
        sitk.WriteImage(
            sitk.PermuteAxes(sitk.Flip(sitk.ReadImage(file), [True, False, True]), [2, 0, 1]),
            tmp_path / f"{9 - number}.nrrd",
        )
    assert_same(mesh_biventricle(tmp_path), reconstructed[0], 0.1)


def test_one_file_for_each_slice(cine, reconstructed, tmp_path):
    stack = sitk.ReadImage(cine[0][0])
    for number in range(stack.GetDepth()):
        sitk.WriteImage(stack[:, :, number : number + 1], tmp_path / f"slice{number}.nii.gz")
    assert_same(mesh_biventricle([*tmp_path.iterdir(), *cine[0][1:]]), reconstructed[0], 0.1)


def test_a_layered_segmentation_is_read_by_its_names(cine, reconstructed, tmp_path):
    image = sitk.ReadImage(cine[0][0])
    layered = sitk.Compose((image == 1) + (image == 2), (image == 1) + 2 * (image == 3))
    for number, (name, layer, value) in enumerate([("LV epicardium", 0, 1), ("Left ventricle", 1, 1), ("RV", 1, 2)]):
        for key, text in {"Name": name, "Layer": layer, "LabelValue": value}.items():
            layered.SetMetaData(f"Segment{number}_{key}", str(text))
    sitk.WriteImage(layered, tmp_path / "sax.seg.nrrd")
    assert_same(mesh_biventricle([tmp_path / "sax.seg.nrrd", *cine[0][1:]]), reconstructed[0])


def test_an_override_wins(cine, reconstructed):
    assert_same(mesh_biventricle(cine[0], labels="LV=1, myocardium=2, rv=3"), reconstructed[0])
    with pytest.raises(Refusal, match="no RV"):
        mesh_biventricle(cine[0], labels="lv=1,myocardium=2")
    with pytest.raises(Refusal, match=r"which label|--labels"):
        mesh_biventricle(cine[0], labels="acdc")


@pytest.mark.parametrize("views", [1, 3])
def test_a_mirrored_study_is_overlaid_faces_outward_and_is_reported(cine, tmp_path, views):
    mirror, files = np.diag([-1.0, 1, 1, 1]), cine[0][:views]
    usual, result = (
        mesh_biventricle(files),
        mesh_biventricle(resaved(files, tmp_path, lambda n, v: Volume(v.array, mirror @ v.affine))),
    )
    assert (usual.report["handedness"], result.report["handedness"]) == ("right", "left")
    assert np.abs(result.frames[0].mesh.points * [-1, 1, 1] - usual.frames[0].mesh.points).mean() < 0.2
    assert_sound_ventricles(result.frames[0])


def test_frames_as_files_equal_frames_in_one_file(ventricles, tmp_path):
    views = phantom(ventricles.shape, frames=2).views
    for name, view in views.items():
        write_volume(tmp_path / f"{name}.nii.gz", view)
        write_volume(tmp_path / f"{name}-ed.nrrd", Volume(view.array[0], view.affine))
        write_volume(
            tmp_path / f"{name}-es.nrrd",
            Volume(view.array[1, :, 9:], view.affine @ affine_matrix(np.eye(3), np.array([0, 9, 0]))),
        )
    together = mesh_biventricle([tmp_path / f"{name}.nii.gz" for name in views])
    apart = mesh_biventricle(frames=[[tmp_path / f"{name}-{phase}.nrrd" for phase in ("ed", "es")] for name in views])
    for a, b in zip(together.frames, apart.frames, strict=True):
        assert np.abs(a.mesh.points - b.mesh.points).mean() < 0.05
    with pytest.raises(Refusal, match="--frames"):
        mesh_biventricle([tmp_path / "sax-ed.nrrd", tmp_path / "sax-es.nrrd"])
    with pytest.raises(Refusal, match="numbers of frames"):
        mesh_biventricle([tmp_path / "sax.nii.gz", tmp_path / "4ch-ed.nrrd"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda n, v: Volume(v.array, affine_matrix(np.eye(3), 120.0 * (n == 1)) @ v.affine), "does not meet"),
        (lambda n, v: Volume(v.array, np.diag([0.1, 0.1, 0.1, 1]) @ v.affine), "millimetres"),
        (lambda n, v: Volume(v.array * (n > 0), v.affine), "too few slices"),
        (lambda n, v: Volume(v.array * (v.array != 3), v.affine), "no RV"),
        (lambda n, v: Volume(0 * v.array, v.affine), "empty"),
        (
            lambda n, v: Volume(np.random.default_rng(0).integers(0, 200, v.array.shape, np.uint8), v.affine),
            "not a label",
        ),
    ],
)
def test_a_refusal_exits_with_2_names_the_cause_and_leaves_nothing(cine, tmp_path, capsys, change, cause):
    assert main(["biventricle", *map(str, resaved(cine[0], tmp_path, change)), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
