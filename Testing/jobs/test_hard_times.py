"""The command line on a machine that runs out of disk or memory."""

import shutil
import struct
import subprocess
import sys

import pytest

from heartmesh.cli import main
from heartmesh.core.resources import BIVENTRICLE_MODEL
from support.data import ROOT


def limited(limit, size, *arguments, blocked=()):
    code = f"""import resource, sys
resource.setrlimit(resource.{limit}, ({size}, {size}))
sys.modules.update(dict.fromkeys({blocked}))
import heartmesh.__main__"""
    done = subprocess.run([sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("job", ["whole-heart", "biventricle"])
def test_a_header_that_claims_100_gb_is_refused_before_torch_is_needed(tmp_path, job):
    header = struct.pack(
        "<i36x8h14x2h2x8ff232x4s4x", 348, 3, 5000, 5000, 2000, 1, 1, 1, 1, 4, 16, *[1] * 8, 352, b"n+1"
    )
    (tmp_path / "a.nii").write_bytes(header)
    said = limited("RLIMIT_AS", 4 * 2**30, job, tmp_path / "a.nii", "--out", tmp_path / "out", blocked=["torch"])
    assert "5000 x 5000 x 2000 voxels, over the limit" in said


def test_a_disk_that_fills_leaves_the_earlier_result_whole(cine, reconstructed, tmp_path):
    before = contents(out := shutil.copytree(reconstructed[1], tmp_path / "out"))
    assert "disk space" in limited("RLIMIT_FSIZE", 100_000, "biventricle", *cine[0], "--out", out)
    assert contents(out) == before


def test_a_disk_that_fills_leaves_the_earlier_checkpoint_whole(tmp_path):
    assert main(["prepare", "biventricle", "--count", "4", "--out", f"{tmp_path}/pack"]) == 0
    train = ["train", "biventricle", f"{tmp_path}/pack", "--model", str(BIVENTRICLE_MODEL), "--out", f"{tmp_path}/run"]
    assert main([*train, "--steps", "1"]) == 0
    before = contents(tmp_path)
    assert "disk space" in limited("RLIMIT_FSIZE", 100_000, *train, "--steps", "2")
    assert main(["prepare", "biventricle", "--count", "5", "--out", f"{tmp_path}/pack"]) == 2
    assert contents(tmp_path) == before
    (tmp_path / "run/checkpoint.safetensors").unlink()
    assert main([*train, "--steps", "2"]) == 2
    assert (tmp_path / "run/model.safetensors").read_bytes() == before[tmp_path / "run/model.safetensors"]
