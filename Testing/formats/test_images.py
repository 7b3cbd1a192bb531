import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk

from heartmesh import Refusal
from heartmesh.formats.images import read_volume, write_volume
from support import copies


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


def test_a_dicom_folder_is_read_past_a_scout_and_stray_files(image, tmp_path):
    copies.write_dicom(image, tmp_path / "study[1]" / "series")
    copies.write_dicom(image[:, :, :2], tmp_path / "study[1]" / "series", "1.2.3.4", "scout")
    (tmp_path / "study[1]" / "series" / "notes.txt").write_text("hello")
    assert_same(read_volume(tmp_path / "study[1]"), image)


def test_two_dicom_series_are_listed_and_one_file_chooses(image, tmp_path):
    copies.write_dicom(image + 1, tmp_path, "1.2.3.4", "other")
    files = copies.write_dicom(image, tmp_path)
    with pytest.raises(Refusal, match="2 series") as refusal:
        read_volume(tmp_path)
    assert "SECRET" not in str(refusal.value)
    assert_same(read_volume(files[4]), image)


def test_a_missing_slice_is_refused_by_name(image, tmp_path):
    files = copies.write_dicom(image, tmp_path)
    files[6].unlink()
    with pytest.raises(Refusal, match=f"between {files[5].name} and {files[7].name}"):
        read_volume(tmp_path)


def test_a_cut_off_dicom_slice_is_refused(image, tmp_path):
    file = copies.write_dicom(image, tmp_path)[6]
    file.write_bytes(file.read_bytes()[:-900])
    with pytest.raises(Refusal, match=r"cut off|missing"):
        read_volume(tmp_path)


def test_a_tilted_gantry_is_refused(image, tmp_path):
    copies.write_dicom(image, tmp_path, shear_mm=0.5)
    with pytest.raises(Refusal, match="tilted"):
        read_volume(tmp_path)
