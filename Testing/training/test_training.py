import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from heartmesh import Refusal
from heartmesh.cli import main
from heartmesh.core import anatomy
from heartmesh.core.resources import PAPER_RECIPE, WHOLE_HEART_RECIPE
from heartmesh.core.volume import Volume
from heartmesh.formats.arrays import read_arrays
from heartmesh.formats.images import read_volume, write_volume
from heartmesh.formats.recipes import read_recipe
from heartmesh.geometry.raster import dice, rasterise
from heartmesh.training import loop
from heartmesh.training.checkpoint import Position
from heartmesh.training.phases import Budget
from heartmesh.wholeheart import phantom, task
from heartmesh.wholeheart.model import LinFloNet, load_model, save_model
from heartmesh.wholeheart.pack import read_pack
from heartmesh.wholeheart.recipe import FlowSizes, FrameSizes, LinearSizes, LocatorSizes, Recipe
from heartmesh.wholeheart.train import train_whole_heart
from support.data import ROOT


@pytest.fixture(scope="module")
def pack(synthetic, tmp_path_factory):
    """One labelled scan, one scan with only its LA labelled, and each heart painted in a chest."""
    root, scan = tmp_path_factory.mktemp("pack"), read_volume(synthetic[0])
    labels = rasterise(synthetic[1], scan.grid, anatomy.STRUCTURES.values())
    chest = np.where(labels, np.array([0, 2, 2, 2, 2, 2, 10, 12], np.uint8)[labels], phantom.chest_labels(scan.grid))
    files = {"cases/a_image": scan.array, "cases/a_label": labels, "cases/b_image": scan.array, "chests/one": chest}
    for name, array in (files | {"cases/b_label": labels * (labels == anatomy.LA)}).items():
        (root / name).parent.mkdir(exist_ok=True)
        write_volume(root / f"{name}.mha", Volume(array, scan.affine))
    options = ["--labels", "heartmesh", "--chests", f"{root}/chests", "--per-heart", "1", "--out", f"{root}/pack"]
    assert main(["prepare", "whole-heart", f"{root}/cases", *options]) == 0
    return root / "pack"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    text = WHOLE_HEART_RECIPE.read_text()
    for old, new in {
        "size = 48": "size = 32", "[16, 32, 56, 80]": "[4, 8]", "[80, 64, 80]": "[32, 32, 32]", "2.3": "5.75",
        "[24, 48, 88, 120]": "[4, 8]", "[8, 16, 24, 32]": "[4, 4]",
    }.items():  # fmt: skip
        assert old in text
        text = text.replace(old, new)
    (path := tmp_path_factory.mktemp("recipe") / "tiny.toml").write_text(text)
    return path


def test_the_pack_knows_each_cases_mesh_and_completes_partial_labels(pack):
    template, cases = read_pack(pack)
    assert sorted(case.source for case in cases) == ["ct", "ct", "tissues", "tissues"]
    for case in cases:
        inside = rasterise(template.moved(case.place(template.points)), case.labels.grid, range(1, 6))
        assert min(dice(inside == value, case.labels.array == value) for value in range(1, 6)) > 0.88


def test_a_stopped_run_resumes_to_the_same_weights(pack, tiny, tmp_path, monkeypatch):
    def stop(stage, fraction):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECK_EVERY", 20)
    monkeypatch.setattr(loop, "_VALIDATION_SAMPLES", 1)
    options = {"budget": Budget(steps=30), "recipe": tiny, "device": "cpu"}
    whole = train_whole_heart(pack, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train_whole_heart(pack, tmp_path / "parts", progress=stop, **options)
    assert (tmp_path / "parts/model.safetensors").read_bytes() != whole.read_bytes()
    assert train_whole_heart(pack, tmp_path / "parts", **options).read_bytes() == whole.read_bytes()
    assert [json.loads(line)["steps"] for line in (tmp_path / "parts/log.jsonl").read_text().splitlines()] == [20, 30]
    with pytest.raises(Refusal, match="another recipe, seed"):
        train_whole_heart(pack, tmp_path / "parts", seed=1, **options)


def test_a_time_boxed_run_needs_only_torch_numpy_scipy_and_safetensors(pack, tiny, tmp_path):
    absent = dict.fromkeys(["vtk", "vtkmodules", "SimpleITK", "PIL"])
    block = f"import sys; sys.modules.update({absent}); import heartmesh.__main__"
    options = ["train", "whole-heart", pack, "--out", tmp_path, "--recipe", tiny, "--minutes", "0.03"]
    subprocess.run([sys.executable, "-c", block, *options], check=True, cwd=ROOT)
    assert load_model(tmp_path / "model.safetensors").recipe == read_recipe(tiny, Recipe.of)


def test_the_papers_route_overfits_one_case(pack, synthetic, tmp_path, monkeypatch):
    template, cases = read_pack(pack)
    paper = read_recipe(PAPER_RECIPE, Recipe.of)
    recipe = replace(
        paper,
        locator=LocatorSizes(16, 20, [2, 2]),
        frame=FrameSizes([24, 24, 24], 8.0),
        linear=LinearSizes(1, [4, 8], 32),
        flow=FlowSizes(1, [8, 16], 1, 2, 0.04),
        phases=[
            replace(phase, learning_rate=rate, share=share)
            for phase, rate, share in zip(paper.phases[1:], (4e-3, 2e-2), (2, 3), strict=True)
        ],
    )
    torch.manual_seed(0)
    network, case = LinFloNet.untrained(recipe, template), next(case for case in cases if case.source == "ct")
    trainer = task.WholeHeartTask(network, template, [case])
    sample = task.frame_sample(case, trainer._anchors, network.frame, np.random.default_rng(0))
    monkeypatch.setattr(task, "frame_sample", lambda *_: sample)
    monkeypatch.setattr(loop, "_VALIDATION_SAMPLES", 1)
    monkeypatch.setattr(loop, "_WARM_UP_STEPS", 3)

    def chamfer(phase):
        return trainer.losses(phase, np.random.default_rng(0), held_out=False)["chamfer"].item()

    linear, flow = recipe.phases
    errors = [chamfer(linear)]
    loop.train(trainer, [linear], Budget(steps=25), tmp_path / "linear", 0, asdict(recipe), lambda *_: None)
    frozen = [parameter.clone() for parameter in network.linear.parameters()]
    errors.append(chamfer(linear))
    loop.train(trainer, [flow], Budget(steps=35), tmp_path / "flow", 0, asdict(recipe), lambda *_: None)
    errors.append(chamfer(flow))
    print(errors)
    assert errors[1] < 0.8 * errors[0]
    assert errors[2] < 0.8 * errors[1]
    assert all(map(torch.equal, frozen, network.linear.parameters()))
    assert set(json.loads((tmp_path / "flow/log.jsonl").read_text())["training"]) == set(flow.losses)


def test_the_plateau_schedule_halves_the_rate_when_validation_stalls():
    position, factors = Position(), []
    for loss in (5, 4, 4, 4.5, 4, 4.1, 3):
        loop.record_validation(position, loss)
        factors.append(position.plateau_factor)
    assert factors == [1, 1, 1, 1, 1, 0.5, 0.5]


def test_train_takes_a_data_set_leaves_out_a_bad_case_and_gives_an_older_model_a_border_network(
    synthetic, template, tiny, tmp_path, capsys, monkeypatch
):
    scan = read_volume(synthetic[0])
    labels = rasterise(synthetic[1], scan.grid, anatomy.STRUCTURES.values())
    for case, shown in (("s0001", labels), ("s0002", 0 * labels)):
        (tmp_path / f"data/{case}/segmentations").mkdir(parents=True)
        write_volume(tmp_path / f"data/{case}/ct.mha", scan)
        for name, value in anatomy.STRUCTURES.items():
            write_volume(
                tmp_path / f"data/{case}/segmentations/{name}.mha", Volume(np.uint8(shown == value), scan.affine)
            )
    recipe = read_recipe(tiny, Recipe.of)
    save_model(
        tmp_path / "older", LinFloNet.untrained(replace(recipe, border=None, phases=recipe.phases[:2]), template)
    )
    monkeypatch.setattr(loop, "_VALIDATION_SAMPLES", 1)
    options = ["--model", f"{tmp_path}/older", "--recipe", str(tiny), "--phase", "border", "--out", f"{tmp_path}/run"]
    for steps in ("2", "4"):
        assert main(["train", "whole-heart", f"{tmp_path}/data", *options, "--steps", steps]) == 0
    assert capsys.readouterr().err.count("Left out: Case 's0002'") == 1
    assert load_model(tmp_path / "run/model.safetensors").border is not None


def test_two_ranks_match_one_process_at_the_same_batch(pack, tiny, tmp_path):
    """Through all three phases, and with two samples on each rank."""
    train = [
        "-m",
        "heartmesh",
        "train",
        "whole-heart",
        pack,
        "--recipe",
        tiny,
        "--steps",
        "12",
        "--batch",
        "4",
        "--out",
    ]
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    for name, launcher in {"one": [], "two": torchrun}.items():
        said = subprocess.check_output([sys.executable, *launcher, *train, tmp_path / name], cwd=ROOT, text=True)
        assert said.count("Model:") == 1
    one, two = (read_arrays(tmp_path / name / "checkpoint.safetensors", "checkpoint")[0] for name in ("one", "two"))
    assert one.keys() == two.keys()
    torch.manual_seed(0)
    start = LinFloNet.untrained(read_recipe(tiny, Recipe.of), read_pack(pack)[0])
    for part in ("locator", "linear", "flow", "border"):
        weights = {f"network/{k}": v.detach().numpy() for k, v in start.named_parameters() if k.startswith(part)}
        moved, apart = (sum(np.abs(one[k] - other[k]).sum() for k in weights) for other in (weights, two))
        assert apart < 0.02 * moved, part
    logs = [json.loads((tmp_path / name / "log.jsonl").read_text()) for name in ("one", "two")]
    assert logs[1]["training"] == pytest.approx(logs[0]["training"], rel=1e-3)
    assert logs[1]["validation"] == pytest.approx(logs[0]["validation"], rel=1e-3)
