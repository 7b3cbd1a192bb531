import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartmesh import Refusal
from heartmesh.core.volume import Volume
from heartmesh.formats.cohorts import biventricle_input, find_cases, whole_heart_input
from support.dicom import write_enhanced, write_slices


def made(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def cases(folder, pattern=None, labelled=False):
    found = find_cases(folder, pattern, folder / "out", labelled=labelled, reserved={"cases.csv"})
    return {name: path.relative_to(folder).as_posix() for name, path in found.items()}


def test_every_case_gets_a_name_of_its_own(tmp_path):
    names = ["case.1.mha", "case.2.mha", "study[1]/IM1", "a.nii", "A.nrrd", "cases.csv.nii"]
    made(tmp_path, *names, "notes.txt", "._a.nii", "out/x", "__MACOSX/x")
    assert cases(tmp_path) == {
        "A.nrrd": "A.nrrd",
        "a.nii": "a.nii",
        "case.1": "case.1.mha",
        "case.2": "case.2.mha",
        "cases.csv_": "cases.csv.nii",
        "study[1]": "study[1]",
    }


@given(st.lists(st.tuples(st.text("aA._", min_size=1, max_size=3), st.sampled_from([".nii", ".nii.gz", ".mha", "/x"]))))
def test_no_two_cases_share_a_folder(tmp_path_factory, parts):
    folder = made(tmp_path_factory.mktemp("names"), "c.nii", *(f"b{stem}{end}" for stem, end in parts))
    assert len({name.casefold() for name in cases(folder)}) == len(list(folder.iterdir()))


def test_of_a_scan_and_its_labels_the_wanted_one_is_the_case(tmp_path):
    made(tmp_path, "a_image.nii", "a_label.nii", "b.nii", "b_gt.nii", "c.nii")
    assert list(cases(tmp_path)) == ["a_image", "b", "c"]
    assert list(cases(tmp_path, labelled=True)) == ["a_label", "b_gt", "c"]


def test_a_pattern_chooses_and_several_images_are_listed(tmp_path):
    folder = made(tmp_path / "study[1]", "p1/ct.nii", "p1/pet.nii", "p2/ct.nii")
    assert cases(folder, "*/ct.nii") == {"p1/ct": "p1/ct.nii", "p2/ct": "p2/ct.nii"}
    assert whole_heart_input(folder / "p2", labelled=False) == [folder / "p2/ct.nii"]
    with pytest.raises(Refusal, match=r"ct.nii, pet.nii.*--cases '\*/ct.nii'"):
        whole_heart_input(folder / "p1", labelled=False)
    for pattern in ("*.mha", "", "/etc/*", "../*"):
        with pytest.raises(Refusal, match=r"no cases|not a pattern"):
            cases(folder, pattern)


def test_a_totalsegmentator_case_gives_its_scan_or_its_masks(tmp_path):
    made(tmp_path, "ct.nii.gz", "segmentations/heart_ventricle_left.nii.gz")
    assert whole_heart_input(tmp_path, labelled=False) == [tmp_path / "ct.nii.gz"]
    assert whole_heart_input(tmp_path, labelled=True) == [tmp_path / "segmentations"]


def test_numbered_frames_join_their_view_in_order(tmp_path):
    made(tmp_path, "sax_frame10_gt.nii", "sax_frame9_gt.nii", "sax_frame9.nii", "4ch_frame10.nii", "4ch_frame9.nii")
    assert [[file.stem for file in view] for view in biventricle_input(tmp_path)] == [
        ["4ch_frame9", "4ch_frame10"],
        ["sax_frame9_gt", "sax_frame10_gt"],
    ]


def test_loose_dicom_gives_a_case_for_each_volume_and_broken_entries_stay_in_sight(tmp_path):
    scan = Volume(np.zeros((12, 4, 4)), np.eye(4))
    write_slices(scan, tmp_path, 1), write_enhanced([scan], tmp_path / "whole.dcm", 2)
    (tmp_path / "broken.dcm").write_bytes((tmp_path / "whole.dcm").read_bytes()[:200])
    (tmp_path / "loop.nii").symlink_to(tmp_path / "loop.nii")
    assert list(cases(tmp_path)) == ["IM0", "broken.dcm", "loop.nii", "whole.dcm"]
