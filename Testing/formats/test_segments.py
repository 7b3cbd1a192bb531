from contextlib import suppress

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings

from heartmesh import Refusal
from heartmesh.core.anatomy import STRUCTURES
from heartmesh.formats.images import read_volume
from heartmesh.formats.labels import read_labels
from heartmesh.formats.views import read_view
from support.fuzz import damaged, damages

LABELS = np.random.default_rng(0).integers(0, 8, (6, 7, 8)).astype(np.uint8)
NAMES = ["LV myocardium", "left atrium", "LV", "RA", "Right ventricle of heart", "aorta", "PA"]


def saved(folder, layers, segments):
    """`segments` are name, layer and value."""
    image = sitk.GetImageFromArray(np.stack(layers, -1).squeeze().astype(np.uint8), isVector=len(layers) > 1)
    for number, (name, layer, value) in enumerate(segments):
        for key, text in {"ID": number, "Name": name, "Layer": layer, "LabelValue": value}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(text))
    sitk.WriteImage(image, folder / "a.seg.nrrd")
    return folder / "a.seg.nrrd"


def layered(folder, names=NAMES):
    """The myocardium is drawn solid, on a layer of its own, and the others are numbered as they were added."""
    layers = [np.isin(LABELS, (1, 3)), np.maximum(LABELS, 1) - 1]
    return saved(folder, layers, [(names[0], 0, 1), *((name, 1, n) for n, name in enumerate(names[1:], 1))])


def test_layers_give_the_flat_map(tmp_path):
    assert np.array_equal(read_labels(layered(tmp_path), "heartmesh").array, LABELS)
    assert np.array_equal(read_view([layered(tmp_path)]).labels[0], LABELS)


def test_names_come_before_a_named_scheme_but_not_before_the_users_own_map(tmp_path):
    file = saved(tmp_path, [(8 - LABELS) % 8], [(name, 0, 8 - n) for n, name in enumerate(NAMES, 1)])
    assert np.array_equal(read_labels(file, "heartmesh").array, LABELS)
    own = ",".join(f"{name}={value}" for name, value in STRUCTURES.items())
    assert np.array_equal(read_labels(file, own).array, (8 - LABELS) % 8)


def test_unnamed_segments_go_by_value_unless_values_repeat(tmp_path):
    names = [f"Segment_{n}" for n in range(1, 8)]
    layers = [LABELS * (LABELS < 4), LABELS * (LABELS >= 4)]
    file = saved(tmp_path, layers, [(name, int(n >= 4), n) for n, name in enumerate(names, 1)])
    assert np.array_equal(read_labels(file, "heartmesh").array, LABELS)
    with pytest.raises(Refusal, match="what these segments are: Segment_1"):
        read_labels(layered(tmp_path, names), "heartmesh")


def test_a_segmentation_is_no_scan(tmp_path):
    with pytest.raises(Refusal, match=r"segmentation.*--labels"):
        read_volume(layered(tmp_path))


@given(damages)
@settings(max_examples=200)
def test_damage_is_read_or_refused_and_never_a_traceback(tmp_path_factory, damage):
    file = layered(tmp_path_factory.mktemp("fuzz"))
    file.write_bytes(damaged(data := file.read_bytes(), damage, within=data.index(b"\n\n")))
    with suppress(Refusal):
        assert read_labels(file, "heartmesh").array.max() <= 7
    with suppress(Refusal):
        assert read_view([file]).labels.ndim == 4
