import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from urllib.parse import unquote

import numpy as np
import psutil
import pytest
from PIL import Image

from heartmesh import Refusal, mesh_batch, mesh_biventricle
from heartmesh.cli import main
from heartmesh.core.volume import Volume
from heartmesh.formats.images import read_volume, write_volume
from heartmesh.formats.views import read_view
from heartmesh.jobs import process
from support.cluster import cluster
from support.data import ROOT
from support.dicom import write_slices

SCALES = {"=1+1 <b>": 1.0, "case.1": 0.9, "case.2": 1.1, "study[1] #%": 0.8, "z": 1.05, "é": 0.95}
BAD = {"cut": "cut off", "empty": "no label images", "lone": "too few slices"}


@pytest.fixture(scope="module")
def cohort(cine, tmp_path_factory):
    """One heart at several sizes, and some bad cases."""
    folder = tmp_path_factory.mktemp("cohort")
    for name, scale in SCALES.items():
        (folder / name).mkdir()
        for file in cine[0]:
            view = read_view([file])
            write_volume(
                folder / name / file.name, Volume(view.labels[0], np.diag([scale] * 3 + [1]) @ view.grid.affine)
            )
    (folder / "cut.nii.gz").write_bytes(cine[0][0].read_bytes()[:900])
    (folder / "empty").mkdir()
    shutil.copy(cine[0][1], folder / "lone.nii.gz")
    return folder


@pytest.fixture(scope="module")
def finished(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    return mesh_batch("biventricle", cohort, out, workers=1), out


def dates(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("*/report.json")}


def names_in(out):
    return sorted(path.relative_to(out) for path in out.rglob("*"))


def assert_same(out, finished):
    assert (out / "cases.csv").read_bytes() == (finished[1] / "cases.csv").read_bytes()
    assert names_in(out) == names_in(finished[1])


def test_good_cases_are_right_and_bad_ones_fail_alone(cohort, finished, reconstructed):
    rows = {row["case"]: row for row in finished[0]}
    assert rows.keys() == SCALES.keys() | BAD.keys()
    for name, scale in SCALES.items():
        assert rows[name]["lv_endo_ml"] == pytest.approx(reconstructed[0].volumes_ml["lv_endo"] * scale**3, rel=0.02)
    assert rows["z"]["rv_endo_ml"] == mesh_biventricle(cohort / "z").volumes_ml["rv_endo"]
    for name, cause in BAD.items():
        assert cause in rows[name]["cause"]
        assert not (finished[1] / name).exists()
    with (finished[1] / "cases.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    assert (table[0]["case"], float(table[0]["lv_endo_ml"])) == ("'=1+1 <b>", rows["=1+1 <b>"]["lv_endo_ml"])


def test_the_page_leads_from_thumbnails_to_reports_with_the_least_confident_first(finished):
    rows, out = finished
    page = (out / "report.html").read_text(encoding="utf-8")
    links = [[*map(unquote, pair)] for pair in re.findall(r'href="(.*?)"><img src="(.*?)"', page)]
    confidence = {row["case"]: row["confidence"] for row in rows if row["status"] == "done"}
    assert [confidence[link.partition("/")[0]] for link, _ in links] == sorted(confidence.values())
    assert all((out / link).is_file() and np.std(Image.open(out / picture)) > 5 for link, picture in links)
    assert "<b>" not in page
    assert all(cause in page for cause in BAD.values())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_batch_leaves_no_process_repeats_no_case_and_ends_the_same(cohort, finished, tmp_path, number):
    arguments = ["batch", "biventricle", str(cohort), "--out", str(tmp_path), "--workers", "2"]
    # A shell's background jobs ignore Ctrl-C, and so would this one.
    start = "import signal; signal.signal(2, signal.default_int_handler); import heartmesh.__main__"
    command = [sys.executable, "-c", start, *arguments]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, start_new_session=True) as batch:
        next(line for line in batch.stderr if line.endswith(": done\n"))
        workers = psutil.Process(batch.pid).children()
        (os.kill if number == signal.SIGKILL else os.killpg)(batch.pid, number)
        assert "Traceback" not in batch.stderr.read()
    assert len(workers) == 2
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, timeout=10)[1])
    assert 0 < len(before := dates(tmp_path)) < len(SCALES)
    assert main(arguments) == 0
    assert before.items() <= dates(tmp_path).items()
    assert_same(tmp_path, finished)


def test_a_killed_worker_is_replaced_and_its_case_tried_again(cohort, finished, tmp_path, monkeypatch):
    started, start = [], process.Worker.__init__
    monkeypatch.setattr(
        process.Worker, "__init__", lambda self, *a, **k: (start(self, *a, **k), started.append(self))[0]
    )

    def kill_once(stage, fraction):
        if stage.startswith("1/"):
            time.sleep(0.1)
            os.kill(started[0].pid, signal.SIGKILL)

    mesh_batch("biventricle", cohort, tmp_path, workers=1, progress=kill_once)
    assert len(started) == 2  # so each loaded its model once
    assert_same(tmp_path, finished)


def test_dask_gives_the_same_table_though_a_worker_is_killed(cohort, finished, tmp_path):
    with cluster(2) as (address, workers):

        def kill_one(stage, fraction):
            if stage.endswith(": done"):
                workers[0].kill()

        mesh_batch("biventricle", cohort, tmp_path, scheduler=address, progress=kill_one)
        assert [worker.poll() for worker in workers] == [-signal.SIGKILL, None]
    assert_same(tmp_path, finished)


def test_only_changed_cases_run_again_and_other_work_is_kept(cohort, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "in/results"
    for name in ("case.1", "case.2"):
        shutil.copytree(cohort / name, folder / name)
    first, before = mesh_batch("biventricle", folder, out, workers=1), dates(out)
    with pytest.raises(Refusal, match="other settings: rv_wall_mm"):
        mesh_batch("biventricle", folder, out, rv_wall_mm=4)
    with pytest.raises(Refusal, match="another input"):
        mesh_batch("biventricle", cohort, out)
    shutil.copytree(cohort / "case.2", folder / "case.1", copy_function=shutil.copy, dirs_exist_ok=True)
    assert [row["lv_endo_ml"] for row in mesh_batch("biventricle", folder, out)] == [first[1]["lv_endo_ml"]] * 2
    assert [file.parent.name for file, date in dates(out).items() if date != before[file]] == ["case.1"]
    next((folder / "case.1").iterdir()).write_text("broken")
    assert mesh_batch("biventricle", folder, out)[0]["status"] == "failed"
    assert "not in the table: case.1" in (out / "report.html").read_text()
    (out / "cases.csv").write_text("my notes")
    with pytest.raises(Refusal, match="has been changed"):
        mesh_batch("biventricle", folder, out)
    mesh_batch("biventricle", folder, out, overwrite=True)
    assert dates(out) == {out / "case.2/report.json": before[out / "case.2/report.json"]}


def test_a_whole_heart_batch_takes_dicom_and_names_no_patient(synthetic, meshed, tmp_path, capfd):
    scan = read_volume(synthetic[0])
    write_slices(scan, tmp_path / "in/a", SeriesDescription="Secret heart")
    for series in (1, 2):
        write_slices(scan.crop(np.s_[0:12, 0:9, 0:9]), tmp_path / f"in/b/{series}", series, SeriesDescription="ID4711")
    assert main(["batch", "whole-heart", str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == 0
    with (tmp_path / "out/cases.csv").open(encoding="utf-8-sig") as file:
        good, bad = csv.DictReader(file)
    assert float(good["lv_ml"]) == pytest.approx(meshed[0].volumes_ml["lv"], rel=0.005)
    assert "2 series" in bad["cause"]
    texts = [*capfd.readouterr(), *(f.read_text("latin-1") for f in (tmp_path / "out").rglob("*.*"))]
    assert not any(re.search("Secret|ID4711", text) for text in texts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "absent.safetensors"}, "missing or damaged"),
        ({"labels": "nonsense"}, "no label scheme"),
        ({"rv_wall_mm": 40}, "out of range"),
        ({"modality": "ct"}, "not an option"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "none with --scheduler"),
    ],
)
def test_what_would_fail_every_case_is_refused_at_once(cohort, tmp_path, options, cause):
    with pytest.raises(Refusal, match=cause):
        mesh_batch("biventricle", cohort, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
