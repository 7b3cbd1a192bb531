import numpy as np
import pytest

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.core.volume import Volume
from heartmesh.formats.images import read_volume, write_volume
from heartmesh.geometry.closest import distances
from heartmesh.wholeheart.pipeline import from_labels
from heartmesh.wholeheart.scans import working_copy


def test_confidence_is_low_where_the_error_is_high(meshed, synthetic):
    result, truth = meshed[0], synthetic[1].only(range(1, 6))
    vertices = np.unique(result.mesh.outward(range(1, 6))[1])
    errors = distances(truth.points, truth.faces, result.mesh.points[vertices])
    order = np.argsort(result.confidence[vertices])
    assert errors[order[:1500]].mean() > 1.4 * errors[order[len(order) // 2 :]].mean()
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1


def test_what_a_label_map_lacks_has_no_confidence(meshed, template):
    labels = meshed[0].labels
    report = from_labels(Volume(labels.array * (labels.array != 7), labels.affine), template).result.report
    assert report["confidence"]["pulmonary_artery"] < 0.1 < 0.85 < report["confidence"]["lv"]


def test_a_ct_stored_with_an_offset_gives_the_same_heart(meshed, synthetic, tmp_path):
    scan = read_volume(synthetic[0])
    write_volume(tmp_path / "raw.mha", Volume((scan.array + np.int32(32768)).astype(np.uint16), scan.affine))
    result = mesh_whole_heart(tmp_path / "raw.mha")
    assert (result.report["modality"], result.report["ct_offset"]) == ("ct", 32768)
    assert np.abs(result.mesh.points - meshed[0].mesh.points).mean() < 0.02


@pytest.mark.parametrize("offset", [1024, -1024, 500])
def test_usual_offsets_are_corrected_and_others_refused(synthetic, offset):
    scan = read_volume(synthetic[0])
    shifted = Volume(scan.array + offset, scan.affine)
    if offset == 500:
        with pytest.raises(Refusal, match="off Hounsfield"):
            working_copy(shifted)
    else:
        assert np.array_equal(working_copy(shifted, "ct").image.array, scan.array)
