"""Keeping a panel's widgets and its parameter node the same. A widget's name is its parameter's or reference's."""

import json
from collections.abc import Callable
from typing import Any

import qt
import slicer

Widget = Any
_NODE, _NODES = "qMRMLNodeComboBox", "qMRMLCheckableNodeComboBox"
# For each class of widget: the property that is the setting, and the signal of its change.
_KINDS = {
    "QCheckBox": ("checked", "toggled(bool)"),
    "QComboBox": ("currentText", "currentIndexChanged(int)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)"),
    _NODE: ("", "currentNodeChanged(vtkMRMLNode*)"),
    _NODES: ("", "checkedNodesChanged()"),
}


class Settings:
    """A setting that the node lacks has the value that its widget was designed with."""

    def __init__(self, widgets: dict[str, Widget], parameter_node: Callable[[], Any]) -> None:
        self._widgets, self._parameter_node, self._is_showing = widgets, parameter_node, False
        self._defaults = {name: self[name] for name in widgets}
        for name, widget in widgets.items():
            widget.connect(_KINDS[widget.className()][1], self._storer(name))

    def __getitem__(self, name: str) -> Any:
        widget = self._widgets[name]
        if widget.className() == _NODES:
            return list(widget.checkedNodes())
        return widget.currentNode() if widget.className() == _NODE else getattr(widget, _KINDS[widget.className()][0])

    def __setitem__(self, name: str, value: Any) -> None:
        node, kind = self._parameter_node(), self._widgets[name].className()
        modifying = node.StartModify()
        if kind in (_NODE, _NODES):
            node.RemoveNodeReferenceIDs(name)
            for each in filter(None, value if kind == _NODES else [value]):
                node.AddNodeReferenceID(name, each.GetID())
        else:
            node.SetParameter(name, json.dumps(value))
        node.EndModify(modifying)

    def show(self) -> None:
        """Set the widgets from the parameter node."""
        if self._is_showing:
            return
        self._is_showing, node = True, self._parameter_node()
        try:
            for name, widget in self._widgets.items():
                if widget.className() == _NODE:
                    widget.setCurrentNode(node.GetNodeReference(name))
                elif widget.className() == _NODES:
                    chosen = [node.GetNthNodeReference(name, n) for n in range(node.GetNumberOfNodeReferences(name))]
                    for each in (*widget.checkedNodes(), *widget.uncheckedNodes()):
                        widget.setCheckState(each, qt.Qt.Checked if each in chosen else qt.Qt.Unchecked)
                elif (value := json.loads(node.GetParameter(name) or json.dumps(self._defaults[name]))) != self[name]:
                    setattr(widget, _KINDS[widget.className()][0], value)
        finally:
            self._is_showing = False

    def _storer(self, name: str) -> Callable[..., None]:
        def store(*arguments: object) -> None:
            # Selectors also change as a scene loads or closes, which is not the user's choice.
            if not self._is_showing and not slicer.mrmlScene.IsBatchProcessing():
                self[name] = self[name]

        return store
