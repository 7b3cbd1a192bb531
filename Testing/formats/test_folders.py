import itertools
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from safetensors.numpy import save_file

from heartmesh import Refusal, export_result
from heartmesh.formats import arrays
from heartmesh.formats.folders import check_replaceable, describe_input, staged
from support.fuzz import damaged, damages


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


def write_two(out, scan, text):
    with staged(out, {"input": describe_input(scan)}) as folder:
        for name in ("a", "b", text):
            (folder / name).write_text(text)


def texts(out):
    return {file.name: file.read_text() for file in out.iterdir() if file.name != "report.json"}


@pytest.mark.parametrize("moves", range(5))
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_stop_between_two_moves_still_gives_one_whole_result(tmp_path, monkeypatch, moves, is_killed):
    out, scan, calls, replace = tmp_path / "out", tmp_path / "scan", itertools.count(), Path.replace
    write_two(out, scan, "first")

    def stopping(path, target):
        if (number := next(calls)) == moves or (is_killed and number > moves):
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopping)
        write_two(out, scan, "second")
    if is_killed:
        assert not (out / "report.json").exists() or (out / "a").read_text() == "first"
        check_replaceable(out, ["a"], [scan], overwrite=False)
    assert texts(out) == dict.fromkeys(["a", "b", "second"], "second")


def test_of_two_runs_into_one_folder_the_later_wins_whole(tmp_path):
    with pytest.raises(OSError), staged(tmp_path, {}) as folder:
        (folder / "a").write_text("first")
        write_two(tmp_path, tmp_path / "scan", "second")
        (folder / "deep").mkdir(parents=True)
    assert texts(tmp_path) == dict.fromkeys(["a", "b", "second"], "second")


@pytest.mark.parametrize(("text", "cause"), [('"format_version": 2', "newer"), ('"format_version": ', "damaged")])
def test_a_newer_or_damaged_result_is_neither_read_nor_replaced(result, text, cause):
    out, scan = result
    (out / "report.json").write_text((out / "report.json").read_text().replace('"format_version": 1', text))
    with pytest.raises(Refusal, match=cause):
        export_result(out, out / "export", solver="vtu")
    with pytest.raises(Refusal):
        check_replaceable(out, ["mesh"], [scan], overwrite=False)


@given(damages)
@settings(max_examples=300)
def test_a_damaged_array_file_is_refused_or_unharmed(tmp_path_factory, damage):
    path, values = tmp_path_factory.mktemp("fuzz") / "a.safetensors", np.arange(30.0)
    arrays.write_arrays(path, "model", {"a": values}, {"b": 1})
    path.write_bytes(damaged(path.read_bytes(), damage))
    with suppress(Refusal):
        found, facts = arrays.read_arrays(path, "model")
        assert (found["a"].tolist(), facts) == (values.tolist(), {"b": 1})


def test_an_array_file_without_a_checksum_opens(tmp_path):
    header = json.dumps({"kind": "model", "format_version": 1, "facts": {"b": 1}})
    save_file({"a": np.arange(3)}, tmp_path / "a", {"heartmesh": header})
    assert arrays.read_arrays(tmp_path / "a", "model")[0]["a"].tolist() == [0, 1, 2]
