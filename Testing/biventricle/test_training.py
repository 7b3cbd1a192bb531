import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from heartmesh import mesh_biventricle
from heartmesh.biventricle.network import complete, features
from heartmesh.biventricle.shapes import read_shapes
from heartmesh.biventricle.slicing import LEVELS, misalign
from heartmesh.biventricle.trainable import CompletionNetwork
from heartmesh.cli import main
from heartmesh.core.contours import Slice
from heartmesh.core.volume import Grid, Volume
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.images import write_volume
from heartmesh.geometry.raster import rasterise
from heartmesh.training.phases import Phase
from support.data import ROOT


@pytest.mark.parametrize(
    ("level", "degrees", "shift_mm"), [("mild", 0.5, 1.5), ("medium", 1.5, 2.5), ("strong", 2.5, 3.5)]
)
def test_the_papers_levels_of_misalignment(level, degrees, shift_mm):
    matrices = misalign([Slice("", "", np.zeros(3), np.eye(3)[2])] * 4000, level, np.random.default_rng(0))
    assert (np.degrees(matrices[:, 1, 0].std()), matrices[:, :3, 3].std()) == pytest.approx(
        (degrees, shift_mm), rel=0.05
    )


def test_the_dense_loss_rises_steadily():
    phase = Phase("", [], 1, 1, "cosine", {"coarse": 1, "dense": 2}, {"dense": 0.01})
    assert [phase.weights(through)["dense"] for through in (0, 0.25, 0.5, 1)] == pytest.approx([0.02, 0.2, 2, 2])
    assert phase.weights(0)["coarse"] == 1


def test_a_users_label_maps_give_a_shape_model_a_pack_and_a_network_that_learns(
    synthetic, template, cine, tmp_path, capsys
):
    (tmp_path / "hearts").mkdir()
    for name, heart in {"mean": template, "other": synthetic[1]}.items():
        grid = Grid.around(heart.points, 0.8, 4)
        write_volume(tmp_path / f"hearts/{name}.mha", Volume(rasterise(heart, grid, range(1, 8)), grid.affine))
    shapes, pack, run = (str(tmp_path / name) for name in ("shapes.safetensors", "pack", "run"))
    assert (
        main(
            [
                "shape-model",
                f"{tmp_path}/hearts/mean.mha",
                "--hearts",
                f"{tmp_path}/hearts",
                "heartmesh",
                "--out",
                shapes,
            ]
        )
        == 0
    )
    assert [len(modes) for modes in read_shapes(tmp_path / "shapes.safetensors").families] == [1]
    assert main(["prepare", "biventricle", "--shapes", shapes, "--count", "5", "--out", pack]) == 0

    absent = dict.fromkeys(["vtk", "vtkmodules", "SimpleITK", "PIL", "threadpoolctl"])
    bare = [sys.executable, "-c", f"import sys; sys.modules.update({absent}); import heartmesh.__main__"]
    for steps in ("5", "160"):
        subprocess.run([*bare, "train", "biventricle", pack, "--out", run, "--steps", steps], check=True, cwd=ROOT)
    early, late = (json.loads(line)["training"] for line in (tmp_path / "run/log.jsonl").read_text().splitlines())
    assert late["anchors"] < 0.8 * early["anchors"]

    assert main(["evaluate", "biventricle", "--model", f"{run}/model.safetensors", "--count", "1"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[-3:]] == list(LEVELS)
    result = mesh_biventricle(cine[0], model=f"{run}/model.safetensors")
    assert max(result.report["frames"][0]["contour_distance_mm"][name] for name in ("lv_endo", "lv_epi")) < 0.6


def test_the_network_is_the_same_in_numpy_and_in_torch(ventricles, reconstructed):
    contours = reconstructed[0].study.frames[0]
    points = features(ventricles.shape.parts, contours.thinned(4.5))[None]
    with torch.no_grad():
        theirs = CompletionNetwork.of(ventricles.recipe.network, ventricles.weights)(torch.from_numpy(points))
    for ours, expected in zip(complete(ventricles.weights, points), theirs, strict=True):
        assert np.abs(ours - expected.numpy()).max() < 0.01


def test_a_checkpoint_from_earlier_shipped_weights_resumes(tmp_path):
    assert main(["prepare", "biventricle", "--count", "4", "--out", f"{tmp_path}/pack"]) == 0
    train = ["train", "biventricle", f"{tmp_path}/pack", "--model", "shipped", "--out", str(tmp_path), "--steps"]
    assert main([*train, "1"]) == 0
    arrays, facts = read_arrays(file := tmp_path / "checkpoint.safetensors", "checkpoint")
    write_arrays(
        file, "checkpoint", arrays, {"run": facts["run"] | {"inputs": "0" * 64}, "position": facts["position"]}
    )
    assert main([*train, "2"]) == 0
    assert [json.loads(line)["steps"] for line in (tmp_path / "log.jsonl").read_text().splitlines()] == [1, 2]
