"""The shipped biventricle model and default settings on held-out real data."""

import numpy as np
import pytest
from scipy import ndimage

from heartmesh import mesh_biventricle
from heartmesh.core.volume import transform
from heartmesh.formats.images import read_volume
from heartmesh.geometry.closest import distances
from support.data import DATA, needs_data
from support.judges import assert_sound_ventricles

pytestmark = needs_data


def error_as_placed_mm(frame, truth):
    """From the voxel faces of each true wall to the mesh. They are a staircase, which adds about 0.05 mm."""
    errors = []
    for name, inside, across in (("lv_endo", [3], [1]), ("lv_epi", [1, 3], [0, 5]), ("rv_endo", [5], [1, 8])):
        ours, theirs = np.isin(truth.array, inside), np.isin(truth.array, across)
        index = np.argwhere((ours[1:] & theirs[:-1]) | (ours[:-1] & theirs[1:])) + np.array([0.5, 0, 0])
        surface = frame.surfaces[name]
        errors.append(distances(surface.points, surface.faces, transform(truth.affine, index[::5])).mean())
    return np.mean(errors)


@pytest.mark.parametrize(("level", "most_mm"), [("mild", 0.65), ("medium", 0.8), ("strong", 1.2)])
def test_sliced_hearts_from_points_and_from_label_images(level, most_mm):
    errors = []
    for folder in sorted(DATA.glob(f"sliced/*_{level}")):
        truth = read_volume(DATA / f"hearts/test/{folder.name.removesuffix(f'_{level}')}.nii.gz")
        frames = [mesh_biventricle(folder / form).frames[0] for form in ("points", "labels")]
        errors.append([error_as_placed_mm(frame, truth) for frame in frames])
        for frame in frames:
            assert_sound_ventricles(frame)
    from_points, from_labels = np.mean(errors, 0)
    assert from_points < most_mm
    assert from_labels < from_points + 0.15


def test_a_real_cycle_agrees_with_biv_me():
    result = mesh_biventricle(DATA / "cine/cycle")
    frames = result.report["frames"]
    assert len(frames) == 25
    assert all("slice 8" in [row["slice"] for row in frame["slices"]] for frame in frames)  # the 3ch view
    for name, theirs in {"lv_endo": 0.62, "lv_epi": 0.70, "rv_free_wall": 1.04, "septum": 1.24}.items():
        assert frames[0]["contour_distance_mm"][name] <= theirs
    for number, theirs in {0: (174.6, 167.3), 9: (71.9, 76.6)}.items():
        assert [frames[number]["volumes_ml"][name] for name in ("lv_endo", "rv_endo")] == pytest.approx(
            theirs, rel=0.12
        )
    assert result.report["cycle"]["lv_mass_range_percent"] < 8
    for frame in result.frames:
        assert_sound_ventricles(frame)


def test_a_badly_misaligned_study_gives_two_sound_frames():
    result = mesh_biventricle(DATA / "cine/misaligned")
    assert len(result.frames) == 2
    for frame, report in zip(result.frames, result.report["frames"], strict=True):
        assert_sound_ventricles(frame)
        assert max(report["contour_distance_mm"].values()) < 2.4


def test_acdc_stacks_agree_with_slice_summation():
    ours, summed = [], []
    for file in sorted(DATA.glob("acdc/*/*_gt.nii.gz")):
        result, labels = mesh_biventricle(file), read_volume(file)
        assert_sound_ventricles(result.frames[0])
        assert result.report["frames"][0]["contour_distance_mm"]["lv_epi"] < 1
        centre = transform(labels.affine, np.array(ndimage.center_of_mass(labels.array == 1)))
        assert np.linalg.norm(result.frames[0].surfaces["rv_endo"].points.mean(0) - centre) < 20
        ours.append([result.volumes_ml["lv_endo"], result.volumes_ml["rv_endo"]])
        summed.append([(labels.array == value).sum() * labels.grid.voxel_ml for value in (3, 1)])
    ours, summed = np.array(ours), np.array(summed)
    assert len(ours) == 50
    assert (np.median(np.abs(ours / summed - 1), axis=0) < [0.06, 0.10]).all()
    assert np.abs(ours[1::2, 0] / ours[::2, 0] - summed[1::2, 0] / summed[::2, 0]).mean() < 0.03
