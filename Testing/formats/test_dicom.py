import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

from heartmesh import Refusal
from heartmesh.core.volume import Volume, affine_matrix
from heartmesh.formats.images import open_phases, read_volume, write_volume
from heartmesh.formats.raw_nrrd import write_raw_nrrd
from support import copies
from support.dicom import write_enhanced, write_slices
from support.fuzz import damaged, damages

AXES = copies.TURN[:, ::-1] * [2.5, 0.9, 0.7]
SCAN = Volume(
    np.random.default_rng(0).integers(-1000, 1000, (14, 40, 36), np.int16), affine_matrix(AXES, [-20, 35, 110])
)
PHASES = [replace(SCAN, array=SCAN.array + np.int16(number)) for number in range(3)]
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless]


def assert_same(volume, expected=SCAN):
    assert np.array_equal(volume.array, expected.array)
    assert volume.grid.corners() == pytest.approx(expected.grid.corners(), abs=1e-3)


def assert_phases(path):
    for read, expected in zip(open_phases(path), PHASES, strict=True):
        assert_same(read(), expected)


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("own_scales", [False, True])
def test_classic_and_enhanced_storage_give_the_same_voxels(tmp_path, syntax, own_scales):
    write_slices(SCAN, tmp_path / "classic", syntax=syntax, own_scales=own_scales)
    file = write_enhanced([SCAN], tmp_path / "enhanced/IM1", syntax=syntax, own_scales=own_scales)
    for path in (tmp_path / "classic", file, file.parent):
        assert_same(read_volume(path))


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_jpeg_storage_is_read(tmp_path, compressor):
    writer, packed = sitk.ImageFileWriter(), tmp_path / "packed.dcm"
    writer.SetCompressor(compressor)
    for file in write_slices(SCAN, tmp_path / "series"):
        data = pydicom.dcmread(file)
        writer.Execute(sitk.GetImageFromArray(data.pixel_array), str(packed), True, -1)
        theirs = pydicom.dcmread(packed)
        data["PixelData"], data.file_meta.TransferSyntaxUID = theirs["PixelData"], theirs.file_meta.TransferSyntaxUID
        data.save_as(file)
    assert data.file_meta.TransferSyntaxUID.is_compressed
    assert_same(read_volume(file))
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(Refusal, match=f"{file.name} is.* cut off"):
        read_volume(file)


def test_files_without_a_preamble_are_read(tmp_path):
    for file in write_slices(SCAN, tmp_path, syntax=uid.ImplicitVRLittleEndian):
        data = pydicom.dcmread(file)
        data.preamble, data.file_meta = None, pydicom.dataset.FileMetaDataset()
        data.save_as(file, implicit_vr=True, little_endian=True)
    assert_same(read_volume(tmp_path))


def test_a_study_is_read_past_scouts_copies_and_stray_files_in_any_folders(tmp_path):
    study = tmp_path / "study[1]"
    files = write_slices(SCAN, study / "a")
    write_slices(SCAN, study / "a", 2, "scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_slices(Volume(SCAN.array[:1], SCAN.affine[:, [1, 0, 2, 3]]), study / "a", 1, "reference")
    write_slices(SCAN, study / "pet", 3, Modality="PT")
    (study / "b").mkdir()
    for file in files[9:]:
        file.rename(study / "b" / file.name)
    shutil.copy(files[3], study / "a/IM3 - Copy")
    for name, data in {
        "notes.txt": b"hello",
        "empty": b"",
        "DICOMDIR": b"\0" * 128 + b"DICM",
        ".DS_Store": b"1",
    }.items():
        (study / name).write_bytes(data)
    (study / "a/loop").symlink_to(study)
    assert_same(read_volume(study))


def test_several_series_are_listed_without_the_patient_and_can_be_chosen(tmp_path):
    write_slices(PHASES[1], tmp_path, 4, "other", SeriesDescription="Calcium SECRET id4711")
    files = write_slices(SCAN, tmp_path, 12, SeriesDescription="Cardiac 75%")
    with pytest.raises(Refusal, match=r"(?s)2 series.*--series.*series 4 CT Calcium.*12 CT Cardiac 75%: 14") as refusal:
        read_volume(tmp_path)
    assert not any(word in str(refusal.value).lower() for word in ("secret", "4711"))
    assert_same(read_volume(files[4]))
    for series in ("12", "cardiac"):
        assert_same(open_phases(tmp_path, series=series)[0]())
    with pytest.raises(Refusal, match=r"(?s)no volume that --series 7.*Cardiac"):
        open_phases(tmp_path, series="7")


@pytest.mark.parametrize("field", ["AcquisitionNumber", "EchoNumbers"])
def test_two_scans_in_one_series_are_not_taken_for_phases(tmp_path, field):
    write_slices(PHASES[1], tmp_path, prefix="late", **{field: 2})
    files = write_slices(SCAN, tmp_path, **{field: 1})
    with pytest.raises(Refusal, match="2 series"):
        open_phases(tmp_path)
    assert_same(read_volume(files[0]))


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("TriggerTime", [5, 90, 1000]),
        ("NominalPercentageOfCardiacPhase", [0.0, 30.0, 60.0]),
        ("TemporalPositionIdentifier", [1, 2, 10]),
        ("ScanOptions", [["XOP", f"TP{percent}PC0933"] for percent in (5, 40, 100)]),
    ],
)
def test_phases_come_in_the_order_of_the_beat(tmp_path, field, values):
    files = [write_slices(p, tmp_path, prefix=n, **{field: v}) for p, n, v in zip(PHASES, "cab", values, strict=True)]
    assert_phases(tmp_path)
    files[1][6].unlink()
    with pytest.raises(Refusal, match=f"missing: the position of .{files[1][6].name[1:]} has 2 phases"):
        open_phases(tmp_path)


def test_an_enhanced_file_holds_phases_and_names_a_missing_frame(tmp_path):
    assert_phases(write_enhanced(PHASES, tmp_path / "a.dcm"))
    with pytest.raises(Refusal, match=r"missing.* between b.dcm frame \d+ and b.dcm frame \d+"):
        read_volume(write_enhanced([SCAN], tmp_path / "b.dcm", without=(0, 5)))


def test_images_at_one_position_that_nothing_orders_are_refused(tmp_path):
    write_slices(SCAN, tmp_path), write_slices(PHASES[1], tmp_path, prefix="again")
    with pytest.raises(Refusal, match="lie at one position"):
        open_phases(tmp_path)


@pytest.mark.parametrize("length", [None, 0, 300, -900])
def test_a_missing_or_cut_off_slice_is_refused_by_name(tmp_path, length):
    files = write_slices(SCAN, tmp_path)
    files[6].unlink() if length is None else files[6].write_bytes(files[6].read_bytes()[:length])
    with pytest.raises(Refusal, match=f"between {files[5].name} and {files[7].name}|{files[6].name} is cut off"):
        read_volume(tmp_path)


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_cut_off_enhanced_file_is_refused(tmp_path, syntax):
    file = write_enhanced([SCAN], tmp_path / "a.dcm", syntax=syntax)
    file.write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(Refusal, match=r"cut off|not a grey DICOM image"):
        read_volume(file)


def test_a_small_change_of_spacing_is_refused(tmp_path):
    write_slices(SCAN.crop(np.s_[0:7, 0:40, 0:36]), tmp_path)
    rest = SCAN.crop(np.s_[7:14, 0:40, 0:36])
    write_slices(replace(rest, affine=rest.affine @ np.diag([1.2, 1, 1, 1])), tmp_path, prefix="rest")
    with pytest.raises(Refusal, match="spacing changes"):
        read_volume(tmp_path)


def test_a_huge_header_is_refused_before_reading(tmp_path):
    for file in write_slices(SCAN, tmp_path):
        data = pydicom.dcmread(file)
        data.Rows = data.Columns = 65000
        data.save_as(file)
    with pytest.raises(Refusal, match="over the limit"):
        open_phases(tmp_path)


@given(st.floats(-30, 30), st.integers(0, 99), st.sampled_from(["dicom", "nrrd"]))
@settings(max_examples=12)
def test_a_tilted_gantry_leaves_everything_at_its_place(tmp_path_factory, degrees, seed, form):
    axes = Rotation.random(random_state=seed).as_matrix()[:, ::-1] * [2.5, 0.9, 0.7]
    axes[:, 0] += np.tan(np.radians(degrees)) * 2.5 / 0.9 * axes[:, 1]
    tilted, path = Volume(SCAN.array, affine_matrix(axes, [5, 6, 7])), tmp_path_factory.mktemp("tilt") / "a.nrrd"
    ramp = replace(tilted, array=np.rint(tilted.grid.points() @ [20, -11, 7]).astype(np.int16))
    write_slices(ramp, path) if form == "dicom" else write_raw_nrrd(path, ramp)
    volume, points = read_volume(path), tilted.grid.points()[1:-1, 3:-3, 3:-3].reshape(-1, 3)
    values = ndimage.map_coordinates(volume.array, volume.grid.index(points).T, float, order=1)
    assert values == pytest.approx(points @ [20, -11, 7], abs=2)  # under 0.1 mm
    write_volume(path.with_name("again.nii"), volume)


@given(damages, st.booleans())
@settings(max_examples=150)
def test_a_damaged_header_is_taken_or_refused_and_never_a_traceback(tmp_path_factory, damage, is_enhanced):
    folder, small = tmp_path_factory.mktemp("fuzz"), SCAN.crop(np.s_[0:3, 0:2, 0:2])
    file = write_enhanced([small], folder / "a") if is_enhanced else write_slices(small, folder)[1]
    file.write_bytes(damaged(file.read_bytes(), damage))
    with suppress(Refusal):
        assert open_phases(folder)
