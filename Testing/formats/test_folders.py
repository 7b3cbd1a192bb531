import json

import numpy as np
import pytest

from heartmesh import Refusal
from heartmesh.formats import arrays
from heartmesh.formats.folders import check_replaceable, describe_input, staged


@pytest.fixture
def result(tmp_path):
    with staged(tmp_path / "out", {"input": describe_input(tmp_path / "scan")}) as folder:
        (folder / "mesh").write_text("first")
    return tmp_path / "out", tmp_path / "scan"


def test_an_untouched_result_of_the_same_input_may_be_replaced_and_other_files_stay(result):
    out, scan = result
    (out / "notes").write_text("mine")
    check_replaceable(out, ["mesh"], [scan], overwrite=False)
    with staged(out, {}) as folder:
        (folder / "mesh").write_text("second")
    assert [(out / name).read_text() for name in ("mesh", "notes")] == ["second", "mine"]


def test_other_work_is_replaced_only_when_asked(result):
    out, scan = result
    with pytest.raises(Refusal, match="another input"):
        check_replaceable(out, ["mesh"], [scan.with_name("other")], overwrite=False)
    (out / "mesh").write_text("edited")
    with pytest.raises(Refusal, match="has been changed"):
        check_replaceable(out, ["mesh"], [scan], overwrite=False)
    (out / "report.json").unlink()
    with pytest.raises(Refusal, match="not part of a heartmesh result"):
        check_replaceable(out, ["mesh"], [scan], overwrite=False)
    check_replaceable(out, ["mesh"], [scan], overwrite=True)


def test_the_input_itself_is_never_replaced(result):
    with pytest.raises(Refusal, match="their own input"):
        check_replaceable(result[0], ["mesh"], [result[0] / "mesh"], overwrite=True)


@pytest.mark.parametrize("name", ["out", "new"])
def test_an_interrupted_write_changes_nothing(result, tmp_path, name):
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / name, {}) as folder:
        (folder / "mesh").write_text("half")
        raise KeyboardInterrupt
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_array_files_of_another_kind_a_later_version_or_cut_off_are_refused(tmp_path, monkeypatch):
    path, values = tmp_path / "a.safetensors", np.arange(600.0).reshape(20, 30).T
    arrays.write_arrays(path, "model", {"a": values}, {"b": 1})
    assert np.array_equal(arrays.read_arrays(path, "model")[0]["a"], values)
    with pytest.raises(Refusal, match="not a checkpoint"):
        arrays.read_arrays(path, "checkpoint")
    monkeypatch.setattr(arrays, "FORMAT_VERSION", 0)
    with pytest.raises(Refusal, match="newer"):
        arrays.read_arrays(path, "model")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(Refusal, match="damaged"):
        arrays.read_arrays(path, "model")


def test_a_rerun_leaves_no_stale_files_and_a_report_cannot_claim_others(result, tmp_path):
    out, scan = result
    (tmp_path / "precious").write_text("mine")
    with staged(out, {"input": describe_input(scan)}) as folder:
        (folder / "frame_000").mkdir()
        (folder / "frame_000/mesh").write_text("second")
    report = json.loads((out / "report.json").read_text())
    (out / "report.json").write_text(json.dumps({**report, "files": {**report["files"], "../precious": ""}}))
    with staged(out, {}) as folder:
        (folder / "other").write_text("third")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["other", "out", "precious", "report.json"]
