"""Time limits here are the product's promises, or far above them. Speed itself is for the benchmarks."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from heartmesh import Refusal
from heartmesh.jobs import process
from support import host
from support.data import ROOT
from support.jobs import FailingJob, StuckJob


@pytest.fixture(autouse=True)
def _test_jobs_are_importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "Testing"))


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def begin(panel, scan):
    """Apply, and return the pid of the real process once it is in the middle of the job."""
    panel.ui.input.setCurrentNode(host.load(scan))
    panel.ui.applyButton.click()
    host.wait_until(lambda: panel.ui.statusLabel.text == "Finding the heart")
    pid = panel.run.worker.pid
    assert psutil.Process(pid).ppid() != os.getpid()
    return pid


@pytest.mark.parametrize("how", ["cancel", "close the scene", "unload the module"])
def test_stopping_ends_the_process_behind_the_launcher_and_leaves_nothing(heart_panel, scene, synthetic, scratch, how):
    pid = begin(heart_panel, synthetic[0])
    {"cancel": heart_panel.ui.applyButton.click, "close the scene": scene.Clear}.get(how, heart_panel.cleanup)()
    host.wait_until(lambda: not is_alive(pid) and not any(scratch.iterdir()), 2)
    if how != "unload the module":
        host.wait_until(lambda: heart_panel.run is None)
        assert (heart_panel.ui.statusLabel.text, heart_panel.ui.applyButton.text) == ("Cancelled.", "Apply")
    assert not scene.GetNumberOfNodesByClass("vtkMRMLModelNode")


def test_a_killed_worker_gives_a_cause_and_the_next_apply_works_and_stays_warm(heart_panel, synthetic, scratch):
    psutil.Process(begin(heart_panel, synthetic[0])).kill()
    host.wait_until(lambda: heart_panel.run is None)
    assert "killed" in heart_panel.ui.statusLabel.text
    assert "try again" in heart_panel.ui.statusLabel.text
    assert not any(scratch.iterdir())
    heart_panel.ui.refine.checked = False
    pid = begin(heart_panel, synthetic[0])
    host.wait_until(lambda: heart_panel.run is None)
    assert heart_panel.ui.statusLabel.text == "Done."
    assert heart_panel.logic.run(FailingJob("none")) == pid


@pytest.mark.parametrize(("how", "cause"), [("memory", "ran out of memory"), ("crash", "Segmentation fault")])
def test_a_failing_worker_names_its_cause(heart_panel, how, cause):
    with pytest.raises(Refusal, match=cause):
        heart_panel.logic.run(FailingJob(how))


def test_a_worker_that_is_deaf_is_killed_and_its_half_written_output_goes(heart_panel, tmp_path):
    def interrupt(stage, fraction):
        assert any((tmp_path / "out").iterdir())
        seen.extend([int(stage), time.monotonic()])
        raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt):
        heart_panel.logic.run(StuckJob(str(tmp_path / "out")), interrupt)
    assert time.monotonic() - seen[1] < 2
    assert not is_alive(seen[0])
    assert not (tmp_path / "out").exists()


def test_an_idle_worker_leaves(heart_panel, monkeypatch):
    process.Worker.dismiss_warm()
    monkeypatch.setattr(process, "IDLE_SECONDS", 0.3)
    pid = heart_panel.logic.run(FailingJob("none"))
    host.wait_until(lambda: not is_alive(pid), 10)
    assert heart_panel.logic.run(FailingJob("none")) != pid


def test_the_worker_leaves_and_tidies_up_when_slicer_dies(synthetic, scratch):
    code = f"""
import sys
from support import host
host.start()
panel = host.open_panel("LinFloHeart")
panel.ui.input.setCurrentNode(host.load({str(synthetic[0])!r}))
panel.ui.applyButton.click()
host.wait_until(lambda: panel.ui.statusLabel.text == "Finding the heart")
assert not {{"torch", "pymeshlab"}} & set(sys.modules)
print(panel.run.worker.pid, flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(scratch)}, **pipes) as slicer:
        pid = int(slicer.stdout.readline())
        assert any(scratch.glob("heartmesh-*/*.nrrd"))
        slicer.kill()
    host.wait_until(lambda: not is_alive(pid), 2)
    assert not any(scratch.glob("heartmesh-*"))
