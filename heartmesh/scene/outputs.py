"""A result as new nodes in a folder of their own. No earlier node is ever reused, so no user's edit is lost."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkCollection
from vtkmodules.vtkFiltersCore import vtkPolyDataNormals
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from heartmesh.scene import record, terminology
from heartmesh.scene.nodes import Node, browser_of, is_a

Colour = tuple[int, int, int]


def read_mesh(path: Path) -> Node:
    """A .vtp or .vtu file of ours in RAS, with all its arrays, and with normals for smooth shading."""
    reader = vtkXMLUnstructuredGridReader() if path.suffix == ".vtu" else vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    mesh = reader.GetOutput()
    vtk_to_numpy(mesh.GetPoints().GetData())[:, :2] *= -1
    mesh.GetFieldData().RemoveArray("SPACE")
    if path.suffix == ".vtp" and mesh.GetNumberOfPolys():
        normals = vtkPolyDataNormals()
        normals.SetInputData(mesh)
        normals.SplittingOff()
        normals.ConsistencyOff()
        normals.Update()
        return normals.GetOutput()
    return mesh


def colour_by(display: Node, array: str, location: int) -> None:
    """Show an array that runs from 0, bad, to 1, good."""
    display.SetActiveScalar(array, location)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, 1)
    display.SetScalarVisibility(True)


def _joinable_browser(sequence: Node) -> Node:
    """Any change to a browser reloads its proxies, and so drops the edits of those that do not save theirs."""
    if (browser := sequence and browser_of(sequence)) is None:
        return None
    browser.GetSynchronizedSequenceNodes(members := vtkCollection(), True)
    is_safe = (
        browser.GetSaveChanges(each) or each.GetDataNodeClassName() == "vtkMRMLScalarVolumeNode" for each in members
    )
    return browser if all(is_safe) else None


class Outputs(dict[str, Node]):
    """Model nodes by surface name. The result's other nodes are attributes, and are None where it has none.

    `report` is report.json, `folder` the subject-hierarchy item, and `record` the node that Export reads.
    """

    segmentation: Node = None
    cloud: Node = None
    contours_before: Node = None
    contours_after: Node = None
    browser: Node = None
    chart: Node = None
    report: dict[str, Any]
    folder: int
    record: Node


class Folder:
    """Adds nodes to a new folder, under the parent transform of `placed_as`.

    Frames take the index values of the sequence `timed_as`. They join its browser, so that they play with the images,
    unless that could cost an edit.
    """

    def __init__(self, name: str, placed_as: Node = None, timed_as: Node = None) -> None:
        self._scene = slicer.mrmlScene
        self._hierarchy = self._scene.GetSubjectHierarchyNode()
        self._name, self.nodes = self._scene.GenerateUniqueName(name), list[Node]()
        self.item = self._hierarchy.CreateFolderItem(self._hierarchy.GetSceneItemID(), self._name)
        # Either may have been deleted while the job ran.
        self._placed_as = placed_as if placed_as and self._scene.IsNodePresent(placed_as) else None
        self._timed_as = timed_as if is_a(timed_as, "Sequence") and self._scene.IsNodePresent(timed_as) else None
        self.browser: Node = None
        terminology.load()

    def add(self, kind: str, name: str, attributes: dict[str, str] | None = None) -> Node:
        node = self._scene.CreateNodeByClass(f"vtkMRML{kind}Node")
        node.UnRegister(None)
        node.SetName(self._scene.GenerateUniqueName(name))
        for key, value in (attributes or {}).items():  # selectors filter a node as it enters the scene
            node.SetAttribute(key, value)
        self._scene.AddNode(node)
        if self._placed_as and is_a(node, "Transformable"):
            node.SetAndObserveTransformNodeID(self._placed_as.GetTransformNodeID())
        if not is_a(node, "Sequence", "SequenceBrowser"):  # the subject hierarchy lists only their proxy nodes
            self._hierarchy.CreateItem(self.item, node)
        self.nodes.append(node)
        return node

    def add_frames(self, kind: str, name: str, frames: Sequence[Node]) -> Node:
        """A node with the content of the one frame, or the proxy of a new sequence of them. `frames` are bare nodes."""
        node = self.add(kind, name)
        node.CopyContent(frames[0], False)
        node.CreateDefaultDisplayNodes()
        if len(frames) > 1:
            sequence, timed = self.add("Sequence", f"{name} frames"), self._timed_as
            if timed is None or timed.GetNumberOfDataNodes() != len(frames):
                timed = None
            sequence.SetIndexName(timed.GetIndexName() if timed else "frame")
            sequence.SetIndexUnit(timed.GetIndexUnit() if timed else "")
            sequence.SetIndexType(timed.GetIndexType() if timed else sequence.NumericIndex)
            for number, frame in enumerate(frames):
                sequence.SetDataNodeAtValue(frame, timed.GetNthIndexValue(number) if timed else str(number))
            self.browser = self.browser or _joinable_browser(timed) or self.add("SequenceBrowser", self._name)
            modifying = self.browser.StartModify()  # or the browser would first make a proxy of its own
            self.browser.AddSynchronizedSequenceNodeID(sequence.GetID())
            self.browser.AddProxyNode(node, sequence, False)
            self.browser.SetSaveChanges(sequence, True)  # or stepping to a frame would undo edits
            self.browser.EndModify(modifying)
        return node

    def add_model(self, name: str, meshes: Sequence[Node], colour: Colour, structure: int | None = None) -> Node:
        frames = [slicer.vtkMRMLModelNode() for _ in meshes]
        for frame, mesh in zip(frames, meshes, strict=True):
            frame.SetAndObserveMesh(mesh)
            if structure is not None:
                frame.SetAttribute("Terminologies.TerminologyEntry", terminology.entry(structure))
        node = self.add_frames("Model", name, frames)
        display = node.GetDisplayNode()
        display.SetColor(*(channel / 255 for channel in colour))
        display.SetVisibility2D(structure is not None)
        display.SetSliceIntersectionThickness(2)
        return node

    def add_chart(self, curves: dict[str, tuple[list[float], Colour]]) -> Node:
        """Volumes in millilitres over the frames."""
        table, chart = self.add("Table", "Volumes"), self.add("PlotChart", "Volume curves")
        count = len(next(iter(curves.values()))[0])
        for name, values in {"Frame": range(count), **{name: curve[0] for name, curve in curves.items()}}.items():
            column = numpy_to_vtk(list(map(float, values)), deep=True)
            column.SetName(name)
            table.AddColumn(column)
        for name, (_, colour) in curves.items():
            series = self.add("PlotSeries", f"{name} volume")
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetXColumnName("Frame")
            series.SetYColumnName(name)
            series.SetPlotType(series.PlotTypeScatter)
            series.SetColor(*(channel / 255 for channel in colour))
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
        chart.SetXAxisTitle("Frame")
        chart.SetYAxisTitle("Volume (ml)")
        return chart

    def finish(self, outputs: Outputs, report: dict[str, Any], packed: str) -> Outputs:
        nodes = list(self.nodes)
        outputs.report, outputs.folder, outputs.browser = report, self.item, self.browser
        outputs.record = self.add("Text", f"{self._name} record", {record.JOB_ATTRIBUTE: report["job"]})
        outputs.record.SetText(packed)
        for node in nodes:
            outputs.record.AddNodeReferenceID(record.OUTPUT_ROLE, node.GetID())
        return outputs
