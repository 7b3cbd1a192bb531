import os
import sys
import types
from pathlib import Path
from urllib.request import url2pathname

import numpy as np
import pytest
import slicer

from heartmesh import Refusal
from heartmesh.jobs.process import Worker
from heartmesh.scene import requirements
from support import host


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Stands in for what is installed, for the user, for pip and for SlicerPyTorch."""
    machine = types.SimpleNamespace(questions=[], agrees=True, pips=[], pins=None, torch="2.9.0+cu128")
    machine.installed = {"numpy": "2.4.6", "scipy": "1.17.1", "SimpleITK": "2.5.5", "pillow": "11.0"}

    def install_torch(askConfirmation, torchVersionRequirement):
        assert not askConfirmation
        machine.pins = Path(url2pathname(os.environ["PIP_CONSTRAINT"].split()[-1].removeprefix("file://"))).read_text()
        machine.installed["torch"] = machine.torch

    def pip(command, useStartupEnvironment):
        assert command[5:7] == ["--target", str(requirements.private_folder())]
        machine.pips.append(command[7:])
        versions = {"numpy": "1.26.4", "torch": "2.2.2"}
        for name in (requirements.Requirement(each).name for each in command[7:] if each != "--no-deps"):
            machine.installed[name] = versions.get(name, "99")

    def version_of(name, *first):
        return requirements.Version(machine.installed[name]) if name in machine.installed else None

    logic = types.SimpleNamespace(installTorch=install_torch)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", types.SimpleNamespace(PyTorchUtilsLogic=lambda: logic))
    monkeypatch.setattr(requirements, "version_of", version_of)
    monkeypatch.setattr(slicer.util, "launchConsoleProcess", pip)
    monkeypatch.setattr(slicer.util, "logProcessOutput", lambda process: None)
    monkeypatch.setattr(slicer.util, "mainWindow", object)
    monkeypatch.setattr(
        slicer.util, "confirmOkCancelDisplay", lambda text: machine.questions.append(text) or machine.agrees
    )
    return machine


def test_first_use_asks_once_and_pins_what_slicer_owns(machine):
    requirements.ensure()
    requirements.ensure()
    assert len(machine.questions) == 1
    assert machine.pins.split() == ["numpy==2.4.6", "scipy==1.17.1", "SimpleITK==2.5.5"]
    assert machine.pips == [["--no-deps", "h5py>=3.10", "safetensors>=0.4", "threadpoolctl>=3.1"]]


def test_an_old_torch_gets_an_older_numpy_in_the_private_folder(machine):
    machine.installed["torch"] = "2.2.2"
    requirements.ensure()
    assert "numpy<2" in machine.pips[0]


def test_on_an_intel_mac_torch_goes_into_the_private_folder_too(machine, monkeypatch):
    monkeypatch.setattr(requirements, "sys", types.SimpleNamespace(platform="darwin", version_info=(3, 12)))
    monkeypatch.setattr(requirements.platform, "machine", lambda: "x86_64")
    requirements.ensure()
    assert (machine.pins, machine.pips[0]) == (None, ["torch>=2.2", "numpy<2", "scipy"])


def test_nothing_is_installed_when_the_user_declines_or_is_not_there(machine, monkeypatch, heart_panel):
    machine.agrees = False
    assert "agree to install" in host.click(heart_panel, "sampleButton")
    monkeypatch.setattr(slicer.util, "mainWindow", lambda: None)
    with pytest.raises(Refusal, match="installRequirements"):
        heart_panel.logic.loadSample()
    assert (len(machine.questions), machine.pips, machine.pins) == (1, [], None)
    heart_panel.logic.installRequirements()
    assert (len(machine.questions), requirements.missing()) == (1, [])


def test_a_missing_pytorch_extension_is_named(machine, monkeypatch):
    monkeypatch.delitem(sys.modules, "PyTorchUtils")
    with pytest.raises(Refusal, match="Extensions Manager"):
        requirements.ensure()


def test_only_the_worker_sees_the_private_folder_and_sees_it_first(heart_panel, monkeypatch, tmp_path):
    monkeypatch.setattr(slicer.app, "slicerUserSettingsFilePath", str(tmp_path / "Sl ïcer.ini"))
    (requirements.private_folder() / "numpy-1.26.4.dist-info").mkdir(parents=True)
    (requirements.private_folder() / "numpy-1.26.4.dist-info/METADATA").write_text("Name: numpy\nVersion: 1.26.4\n")
    (requirements.private_folder() / "numpy.py").write_text("raise ImportError('the private numpy')")
    assert str(requirements.version_of("numpy", requirements.private_folder())) == "1.26.4"
    assert str(requirements.version_of("numpy")) == np.__version__
    planner = heart_panel.planner
    heart_panel.ui.input.setCurrentNode(slicer.util.addVolumeFromArray(np.zeros((9, 9, 9), np.int16)))
    Worker.dismiss_warm()
    with pytest.raises(Refusal, match="the private numpy"):
        heart_panel.logic.start(planner()).result()
