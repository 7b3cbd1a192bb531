import nibabel
import numpy as np
import pytest

from heartmesh import Refusal
from heartmesh.core.volume import affine_matrix, transform
from heartmesh.formats.images import open_phases, read_volume
from heartmesh.formats.labels import read_labels
from support import copies

SIZES = np.array([0.7, 0.9, 2.5])
RAS = affine_matrix(copies.TURN * SIZES * [1, -1, 1], [10, 20, 30])
LABELS = np.random.default_rng(0).integers(0, 8, (10, 11, 12)).astype(np.int16)


def saved(path, array=LABELS, qform=RAS, sform=RAS, unit="mm", pixdim=SIZES, code=1):
    image, scale = nibabel.Nifti1Image(array, None), {"mm": 1, "unknown": 1, "meter": 1e-3, "micron": 1e3}[unit]
    for put, matrix in ((image.header.set_qform, qform), (image.header.set_sform, sform)):
        if matrix is not None:
            put(np.diag([scale] * 3 + [1]) @ matrix, code)
    image.header["pixdim"][1:4] = np.multiply(pixdim, scale)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path / "a.nii.gz")
    return path / "a.nii.gz"


def assert_clean(volume):
    assert np.array_equal(volume.array, LABELS.T)
    assert volume.grid.points()[9, 8, 7] == pytest.approx(transform(RAS, np.array([7, 8, 9])) * [-1, -1, 1], abs=1e-3)


@pytest.mark.parametrize("unit", ["mm", "unknown", "meter", "micron"])
@pytest.mark.parametrize("lacks", [{}, {"qform": None}, {"sform": None}])
def test_either_form_in_any_unit_gives_the_same_places(tmp_path, unit, lacks):
    assert_clean(read_volume(saved(tmp_path, unit=unit, **lacks)))


@pytest.mark.parametrize("array", [LABELS[..., None], LABELS[..., None, None], LABELS + 1e-5, LABELS.astype("f4")])
def test_trailing_axes_and_floats_give_the_same_labels(tmp_path, array):
    assert_clean(read_labels(saved(tmp_path, array), "heartmesh"))


def test_of_two_voxel_sizes_the_one_that_was_set_counts(tmp_path):
    assert_clean(read_volume(saved(tmp_path, qform=None, pixdim=[1, 1, 1])))
    assert_clean(read_volume(saved(tmp_path, qform=None, sform=RAS / [*SIZES, 1])))
    with pytest.raises(Refusal, match="two voxel sizes"):
        read_volume(saved(tmp_path, qform=None, pixdim=2 * SIZES))


@pytest.mark.parametrize("code", [1, 2])
def test_a_tilted_gantrys_shear_is_taken_from_the_sform(tmp_path, code):
    sheared = RAS.copy()
    sheared[:, 2] += sheared[:, 1]
    volume = read_labels(saved(tmp_path, sform=sheared, code=code), "heartmesh")
    points = transform(sheared, np.argwhere(LABELS >= 0)) * [-1, -1, 1]
    assert np.array_equal(volume.array[tuple(np.rint(volume.grid.index(points)).astype(int).T)], LABELS.ravel())
    with pytest.raises(Refusal, match="sheared sform and no qform"):
        read_volume(saved(tmp_path, qform=None, sform=sheared))


def test_too_many_phases_are_refused_from_the_header(tmp_path):
    with pytest.raises(Refusal, match="65 phases, over the limit"):
        open_phases(saved(tmp_path, np.stack([LABELS] * 65, -1)))
