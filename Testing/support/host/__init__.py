"""A stand-in for the Slicer application, around slicer-core's real MRML, real Qt and a real worker."""

import atexit
import importlib.util
import os
import shlex
import sys
import tempfile
import time
import types
from itertools import pairwise
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import slicer
import slicer.util
from PySide6 import QtCore, QtWidgets
from vtk import vtkObject  # the application has imported all of VTK before any module

from support.host import bases, pythonqt, widgets

ROOT = Path(__file__).resolve().parents[3]
opened_urls, shown_browsers, _logics = [], [], []
_application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
_home = tempfile.TemporaryDirectory(prefix="host-")
atexit.register(_home.cleanup)

sys.modules |= {"qt": pythonqt.qt_module(opened_urls), "ctk": widgets, "slicer.ScriptedLoadableModule": bases}
_MODULES = {
    "colors": slicer.vtkMRMLColorLogic,
    "markups": slicer.vtkSlicerMarkupsLogic,
    "plots": slicer.vtkSlicerPlotsLogic,
    "segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "sequences": slicer.vtkSlicerSequencesLogic,
    "terminologies": slicer.vtkSlicerTerminologiesModuleLogic,
    "texts": slicer.vtkSlicerTextsLogic,
    "volumes": slicer.vtkSlicerVolumesLogic,
}

# Like the real one, it stays as the parent of the process that it starts, and killing it does not end that.
_launcher = Path(_home.name, "PythonSlicer")
_launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
_launcher.chmod(0o755)
os.environ["PATH"] = f"{_home.name}{os.pathsep}{os.environ['PATH']}"


def start():
    """A new scene, with the names that the application provides and the wheel does not. It has no main window."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application, manager = slicer.vtkSlicerApplicationLogic(), slicer.vtkDataIOManager()
    manager.SetCacheManager(slicer.vtkCacheManager())
    manager.GetCacheManager().SetRemoteCacheDirectory(_home.name + "/cache")
    scene.SetDataIOManager(manager)
    application.SetMRMLScene(scene)
    slicer.modules = types.SimpleNamespace()
    for name, kind in _MODULES.items():
        vtkObject.SetGlobalWarningDisplay(name != "terminologies")  # the wheel lacks Slicer's own lists
        logic = kind()
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name.capitalize(), logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name, types.SimpleNamespace(logic=lambda logic=logic: logic))
    _logics.append((application, slicer.modules))
    slicer.modules.sequences.showSequenceBrowser = shown_browsers.append
    scene.AddNode(slicer.vtkMRMLLayoutNode())
    slicer.app = types.SimpleNamespace(
        applicationLogic=lambda: application,
        layoutManager=lambda: None,
        processEvents=_application.processEvents,
        slicerUserSettingsFilePath=f"{_home.name}/Slicer.ini",
        topLevelWidgets=list,
    )
    return scene


def load_module(name, folder=None):
    """As Slicer does: the module's folder joins the path, and its file is run."""
    folder = Path(folder or ROOT / name)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    spec = importlib.util.spec_from_file_location(name, folder / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    getattr(module, name)(types.SimpleNamespace(path=module.__file__))
    return module


def open_panel(name, folder=None):
    parent = QtWidgets.QWidget()
    QtWidgets.QVBoxLayout(parent)
    panel = getattr(load_module(name, folder), f"{name}Widget")(pythonqt.wrap(parent))
    panel.setup()
    parent.show()
    return panel


def wait_until(condition, seconds=300):
    """Run the event loop meanwhile. Returns the longest time for which it stalled."""
    loop, timer, ticks = QtCore.QEventLoop(), QtCore.QTimer(interval=5), [time.monotonic()]

    def tick():
        ticks.append(time.monotonic())
        if condition() or pythonqt.slot_errors or ticks[-1] > ticks[0] + seconds:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    if pythonqt.slot_errors:
        raise pythonqt.slot_errors.pop()
    assert condition(), f"not within {seconds} s"
    return max(b - a for a, b in pairwise(ticks))


def click(panel, button="applyButton"):
    """Click, and wait for the job that it starts. Returns the panel's status."""
    assert getattr(panel.ui, button).enabled
    getattr(panel.ui, button).click()
    wait_until(lambda: panel.run is None)
    return panel.ui.statusLabel.text


def load(path, node_class="vtkMRMLScalarVolumeNode"):
    """A node that Slicer's own storage code has read."""
    node = slicer.mrmlScene.AddNewNodeByClass(node_class, Path(path).name.partition(".")[0])
    storage = node.CreateDefaultStorageNode()
    storage.UnRegister(None)
    if storage.IsA("vtkMRMLVolumeArchetypeStorageNode"):
        storage.SetSingleFile(True)
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


def load_segmentation(path):
    """As when a label file is loaded as a segmentation."""
    return load(path, "vtkMRMLSegmentationNode")


def points_lps(model):
    return slicer.util.arrayFromModelPoints(model) * [-1, -1, 1]
