import gzip
import struct
from contextlib import suppress

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from heartmesh import Refusal
from heartmesh.formats.images import read_volume, write_volume
from support import copies
from support.fuzz import damaged, damages


@pytest.fixture
def image():
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(-1000, 1000, (14, 40, 36), np.int16))
    image.SetSpacing((0.7, 0.9, 2.5))
    image.SetOrigin((-20, 35, 110))
    return copies.turned(image)


def assert_same(volume, image):
    assert np.array_equal(volume.array, sitk.GetArrayFromImage(image))
    assert volume.grid.points()[5, 7, 11] == pytest.approx(image.TransformIndexToPhysicalPoint((11, 7, 5)), abs=1e-3)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "case.1.mha", "stüdy [1].nii.gz"])
def test_every_format_keeps_voxels_and_places(image, tmp_path, name):
    sitk.WriteImage(image, tmp_path / name)
    volume = read_volume(tmp_path / name)
    assert_same(volume, image)
    write_volume(tmp_path / "again.nii.gz", volume)
    assert_same(read_volume(tmp_path / "again.nii.gz"), image)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_suffix_in_capitals_is_read(image, tmp_path, suffix):
    sitk.WriteImage(image, tmp_path / f"a{suffix}")
    assert_same(read_volume((tmp_path / f"a{suffix}").rename(tmp_path / f"A{suffix.upper()}")), image)


def test_a_trailing_axis_of_one_is_dropped_and_phases_are_refused(image, tmp_path):
    sitk.WriteImage(sitk.JoinSeries([image]), tmp_path / "one.nrrd")
    assert_same(read_volume(tmp_path / "one.nrrd"), image)
    sitk.WriteImage(sitk.JoinSeries([image, image]), tmp_path / "two.nii.gz")
    with pytest.raises(Refusal, match="several volumes"):
        read_volume(tmp_path / "two.nii.gz")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("share", [0, 0.002, 0.6, 0.99])
def test_a_cut_off_file_is_refused(image, tmp_path, name, compressed, share):
    sitk.WriteImage(image, tmp_path / name, compressed)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(Refusal, match="cut off"):
        read_volume(tmp_path / name)


def test_a_gzip_of_several_members_is_whole(image, tmp_path):
    sitk.WriteImage(image, tmp_path / "a.nii")
    whole = (tmp_path / "a.nii").read_bytes()
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(whole[:9000]) + gzip.compress(whole[9000:]))
    assert_same(read_volume(tmp_path / "b.nii.gz"), image)


def test_a_huge_header_is_refused_before_reading(image, tmp_path):
    sitk.WriteImage(image, tmp_path / "a.nii")
    data = bytearray((tmp_path / "a.nii").read_bytes())
    data[42:48] = struct.pack("<3h", 4000, 4000, 4000)
    (tmp_path / "a.nii").write_bytes(data)
    with pytest.raises(Refusal, match="over the limit"):
        read_volume(tmp_path / "a.nii")


@pytest.mark.parametrize("part", [np.s_[:, :, 0], np.s_[:, :, :1], np.s_[:1, :, :]])
def test_a_2d_image_is_refused(image, tmp_path, part):
    sitk.WriteImage(image[part], tmp_path / "a.nrrd")
    with pytest.raises(Refusal, match="2D"):
        read_volume(tmp_path / "a.nrrd")


def test_a_huge_claim_within_the_limit_is_refused_by_the_files_length(image, tmp_path):
    sitk.WriteImage(image, tmp_path / "a.nrrd", True)
    (tmp_path / "a.nrrd").write_bytes((tmp_path / "a.nrrd").read_bytes().replace(b"36 40 14", b"1000 1000 1000"))
    with pytest.raises(Refusal, match="too short"):
        read_volume(tmp_path / "a.nrrd")


@given(st.sampled_from(["a.nii", "a.nrrd", "a.mha"]), damages)
@settings(max_examples=300)
def test_a_damaged_header_is_read_or_refused_and_never_a_traceback(tmp_path_factory, name, damage):
    file = tmp_path_factory.mktemp("fuzz") / name
    sitk.WriteImage(sitk.Image([4, 5, 6], sitk.sitkInt16), file)
    file.write_bytes(damaged(file.read_bytes(), damage, within=350))
    with suppress(Refusal):
        assert read_volume(file).grid.has_right_angles
