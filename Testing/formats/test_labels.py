import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartmesh import Refusal
from heartmesh.core.anatomy import STRUCTURES
from heartmesh.core.volume import Volume
from heartmesh.formats.images import write_volume
from heartmesh.formats.labels import read_labels

OURS = np.arange(64).reshape(4, 4, 4) % 8
PARTS = ["myocardium", "atrium_left", "ventricle_left", "atrium_right", "ventricle_right"]
MASKS = [*(f"heart_{part}" for part in PARTS), "aorta", "pulmonary_artery"]


def saved(path, values, dtype=np.int16):
    write_volume(path, Volume(np.array(values, dtype)[OURS], np.eye(4)))
    return path


def with_class_map(path, names):
    """Puts a label table between a .nii file's header and its voxels."""
    table = "".join(f'<Label Key="{key}" Red="1.0"><![CDATA[{name}]]></Label>\n' for key, name in names.items())
    text, data = table.encode().ljust(1016), bytearray(path.read_bytes())
    data[348:352] = b"\1\0\0\0" + struct.pack("<2i", 1024, 0) + text
    data[108:112] = struct.pack("<f", 352 + 1024)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize(
    ("scheme", "values"),
    [
        ("heartmesh", [11, 1, 2, 3, 4, 5, 6, 7]),
        ("MMWHS", [0, 205, 420, 500, 550, 600, 820, 850]),
        ("totalsegmentator", [104, 44, 45, 46, 47, 48, 7, 49]),
        ("totalsegmentator", [0, 1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_each_scheme_gives_our_numbers(tmp_path, scheme, values, dtype):
    assert np.array_equal(read_labels(saved(tmp_path / "a.nii.gz", values, dtype), scheme).array, OURS)


def test_hvsmr_has_no_myocardium_and_its_caval_veins_are_left_out(tmp_path):
    labels = read_labels(saved(tmp_path / "a.nrrd", [8, 7, 3, 1, 4, 2, 5, 6]), "hvsmr")
    assert np.array_equal(labels.array, OURS * (OURS > 1))


def test_totalsegmentators_own_class_map_wins(tmp_path):
    values = [0, 7, 6, 5, 4, 3, 2, 1]
    path = with_class_map(saved(tmp_path / "a.nii", values), dict(zip(values[1:], MASKS, strict=True)))
    assert np.array_equal(read_labels(path, "totalsegmentator").array, OURS)


@pytest.mark.parametrize(
    "values", [[0, 44, 45, 46, 47, 48, 51, 117], [0, 44, 45, 51, 51, 51, 52, 0], [0, 1, 5, 22, 23, 0, 0, 50]]
)
def test_totalsegmentator_tasks_without_chambers_are_refused(tmp_path, values):
    with pytest.raises(Refusal, match="heartchambers_highres"):
        read_labels(saved(tmp_path / "a.nii", values), "totalsegmentator")


def test_a_class_map_without_chambers_is_refused_whatever_its_numbers(tmp_path):
    with pytest.raises(Refusal, match="no heart chambers"):
        read_labels(with_class_map(saved(tmp_path / "a.nii", range(8)), {1: "spleen", 2: "heart"}), "totalsegmentator")


def test_a_folder_of_masks_is_merged(tmp_path):
    for value, name in enumerate(MASKS, 1):
        saved(tmp_path / f"{name}.nii.gz", np.arange(8) == value)
    saved(tmp_path / "heart.nii.gz", [0, 1, 1, 1, 1, 1, 0, 0])
    assert np.array_equal(read_labels(tmp_path, "totalsegmentator").array, OURS)


@given(
    st.lists(st.integers(1, 3000), min_size=7, max_size=7, unique=True),
    st.booleans(),
    st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_a_users_map_is_read_either_way_round(tmp_path_factory, values, by_value, encoding):
    folder, pairs = tmp_path_factory.mktemp("map"), zip(STRUCTURES, values, strict=True)
    table = {v: n.upper() for n, v in pairs} if by_value else {n.replace("_", " "): [v] for n, v in pairs}
    (folder / "map.json").write_text(json.dumps(table), encoding=encoding)
    assert np.array_equal(read_labels(saved(folder / "a.mha", [0, *values]), str(folder / "map.json")).array, OURS)


@pytest.mark.parametrize(
    "text", ["", "[1]", "3", '{"lv": 1, "rv": 1}', '{"spleen": 1}', '{"lv": 1.5}', '{"lv": null}', '{"1": 2}']
)
def test_a_bad_map_is_refused(tmp_path, text):
    (tmp_path / "map.json").write_text(text)
    with pytest.raises(Refusal, match=r"map\.json"):
        read_labels(saved(tmp_path / "a.mha", range(8)), str(tmp_path / "map.json"))


def test_the_wrong_scheme_names_the_values_found(tmp_path):
    with pytest.raises(Refusal, match="values are 0, 1, 2"):
        read_labels(saved(tmp_path / "a.mha", range(8)), "mmwhs")


def test_interpolated_labels_are_refused(tmp_path):
    with pytest.raises(Refusal, match="not whole numbers"):
        read_labels(saved(tmp_path / "a.mha", np.arange(8) * 0.9, np.float32), "heartmesh")


def test_a_scan_is_not_taken_for_a_label_map(tmp_path):
    write_volume(
        tmp_path / "a.mha", Volume(np.random.default_rng(0).integers(0, 256, (40, 40, 40), np.uint8), np.eye(4))
    )
    with pytest.raises(Refusal, match="not a label map"):
        read_labels(tmp_path / "a.mha", "heartmesh")
