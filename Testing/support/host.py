"""A stand-in for the Slicer application around slicer-core's real MRML."""

import importlib.util
import sys
import types

import slicer

from support.data import ROOT

_logics = []


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        self.moduleName = type(self).__name__.removesuffix("Logic")


def start():
    """A new scene, with the names that the application provides and the wheel does not."""
    bases = types.ModuleType("slicer.ScriptedLoadableModule")
    bases.ScriptedLoadableModule, bases.ScriptedLoadableModuleLogic = (
        ScriptedLoadableModule,
        ScriptedLoadableModuleLogic,
    )
    sys.modules[bases.__name__] = bases
    slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    _logics[:] = [
        application,
        slicer.vtkMRMLColorLogic(),
        slicer.vtkSlicerSegmentationsModuleLogic(),
        slicer.vtkSlicerSequencesLogic(),
    ]
    for logic in _logics:
        if logic is not application:
            logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(slicer.mrmlScene)
    return slicer.mrmlScene


def load_module(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / name / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(path, node_class="vtkMRMLScalarVolumeNode"):
    """A node that Slicer's own storage code has read."""
    node = slicer.mrmlScene.AddNewNodeByClass(node_class)
    storage = node.CreateDefaultStorageNode()
    storage.UnRegister(None)
    if storage.IsA("vtkMRMLVolumeArchetypeStorageNode"):
        storage.SetSingleFile(True)
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node
