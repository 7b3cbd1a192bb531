import tempfile

import pytest

from heartmesh.jobs.process import Worker

host = pytest.importorskip("support.host", reason="slicer-core or PySide6 is absent")


@pytest.fixture(autouse=True)
def scene():
    yield host.start()
    assert not host.pythonqt.slot_errors


@pytest.fixture(scope="module", autouse=True)
def _no_worker_outlives_its_tests():
    yield
    Worker.dismiss_warm()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for temporary files, with a name that is hard on paths."""
    folder = tmp_path / "temp ørå 心"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def heart_panel():
    panel = host.open_panel("LinFloHeart")
    yield panel
    panel.removeObservers()


@pytest.fixture
def ventricle_panel():
    panel = host.open_panel("BiVContourRecon")
    yield panel
    panel.removeObservers()
