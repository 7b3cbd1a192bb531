import numpy as np
import pytest

from heartmesh import Refusal, mesh_whole_heart
from heartmesh.core import anatomy
from heartmesh.core.volume import Grid, Volume, affine_matrix, transform
from heartmesh.formats.images import write_volume
from heartmesh.geometry.raster import dice, rasterise
from heartmesh.wholeheart.pipeline import from_labels
from support.copies import TURN


@pytest.fixture(scope="module")
def labels(synthetic):
    grid = Grid.around(synthetic[1].points, 1.3, 6)
    return Volume(rasterise(synthetic[1], grid, anatomy.STRUCTURES.values()), grid.affine)


def overlaps(result, labels):
    fitted = rasterise(result.mesh, labels.grid, anatomy.STRUCTURES.values())
    return {name: dice(fitted == value, labels.array == value) for name, value in anatomy.STRUCTURES.items()}


def test_a_small_turned_heart_is_recovered_vertex_by_vertex(labels, synthetic, template):
    pose = affine_matrix(0.55 * TURN, np.array([200.0, -90, 700]))
    child = Volume(labels.array, pose @ labels.affine)
    result = from_labels(child, template).result
    assert min(overlaps(result, child).values()) > 0.94
    assert np.linalg.norm(result.mesh.points - transform(pose, synthetic[1].points), axis=1).mean() < 1


def test_missing_structures_follow_their_neighbours_and_are_named(labels, template):
    result = from_labels(Volume(labels.array * ~np.isin(labels.array, (1, 7)), labels.affine), template).result
    assert result.report["not_in_input"] == ["myocardium", "pulmonary_artery"]
    assert min(overlaps(result, labels).values()) > 0.75


def test_the_edge_of_the_scan_is_not_taken_for_a_wall(labels, template):
    cut = Volume(labels.array[:82], labels.affine)
    result = from_labels(cut, template).result
    expected = 1 - (cut.array == anatomy.LV).sum() / (labels.array == anatomy.LV).sum()
    assert expected > 0.15
    assert result.report["outside_scan"]["lv"] == pytest.approx(expected, abs=0.05)
    assert overlaps(result, labels)["lv"] > 0.93


def test_short_vessel_stubs_do_not_crush_the_trunks(labels, synthetic, template):
    stubs = labels.array * ((labels.array < anatomy.AORTA) | (labels.grid.points()[..., 2] < 52))
    result = from_labels(Volume(stubs, labels.affine), template).result
    for name in ("aorta", "pulmonary_artery"):
        assert result.volumes_ml[name] == pytest.approx(
            synthetic[1].surface([anatomy.STRUCTURES[name]]).volume_ml, rel=0.3
        )


@pytest.mark.parametrize("axis", range(3))
def test_a_mirrored_heart_is_refused(labels, template, axis):
    with pytest.raises(Refusal, match="mirrored"):
        from_labels(Volume(np.flip(labels.array, axis), labels.affine), template)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([0, 1, 2, 5, 4, 3, 6, 7], "inverted ventricles"),
        ([0, 1, 2, 3, 4, 3, 6, 7], "single ventricle"),
        ([0, 1, 2, 3, 4, 5, 7, 6], "transposed arteries"),
    ],
)
def test_abnormal_connections_are_refused(labels, template, table, cause):
    with pytest.raises(Refusal, match=cause):
        from_labels(Volume(np.array(table, np.uint8)[labels.array], labels.affine), template)


def test_centimetres_are_refused_and_nothing_is_written(labels, tmp_path):
    write_volume(tmp_path / "a.nii.gz", Volume(labels.array, affine_matrix(np.eye(3) / 10) @ labels.affine))
    with pytest.raises(Refusal, match="millimetres"):
        mesh_whole_heart(tmp_path / "a.nii.gz", tmp_path / "out", labels="heartmesh")
    assert not (tmp_path / "out").exists()


def test_a_very_fine_map_is_fitted_at_its_place(synthetic, tmp_path):
    coarse = Grid.around(synthetic[1].points, 1.5, 5)
    grid = Grid((7 * coarse.shape[0], *coarse.shape[1:]), coarse.affine @ np.diag([1 / 7, 1, 1, 1]))
    write_volume(tmp_path / "a.mha", given := Volume(rasterise(synthetic[1], grid, range(1, 8)), grid.affine))
    result = mesh_whole_heart(tmp_path / "a.mha", labels="heartmesh")
    measured = dice(result.labels.array == 3, given.array == 3)
    assert 0.98 < measured == pytest.approx(result.report["dice_with_input"]["lv"], abs=0.003)
