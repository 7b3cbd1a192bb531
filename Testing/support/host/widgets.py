"""Stand-ins for the four widgets of Slicer and CTK that the panels use, with only what those classes declare."""

from PySide6.QtCore import Property, Qt, Signal
from PySide6.QtWidgets import QComboBox, QGroupBox, QHBoxLayout, QLineEdit, QToolButton, QWidget


def stored(kind, name, default):
    return Property(
        kind, lambda self: vars(self).get(f"_{name}", default), lambda self, v: setattr(self, f"_{name}", v)
    )


def _holding(owner, *children):
    layout = QHBoxLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return children[0]


class ctkCollapsibleButton(QGroupBox):
    text = Property(str, QGroupBox.title, QGroupBox.setTitle)
    collapsed = stored(bool, "collapsed", False)


class ctkPathLineEdit(QWidget):
    Dirs = 1
    currentPathChanged = Signal(str)
    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))
    filters, nameFilters = stored(int, "filters", 7), stored("QStringList", "nameFilters", [])
    showHistoryButton = stored(bool, "showHistoryButton", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = _holding(self, QLineEdit(), QToolButton(text="..."))
        self._edit.textChanged.connect(self.currentPathChanged)


class qMRMLNodeComboBox(QWidget):
    currentNodeChanged = Signal(object)
    nodeTypes, noneEnabled = stored("QStringList", "nodeTypes", []), stored(bool, "noneEnabled", False)
    addEnabled, removeEnabled = stored(bool, "addEnabled", True), stored(bool, "removeEnabled", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._box, self._scene, self._current, self._attributes = _holding(self, QComboBox()), None, None, {}

    def setMRMLScene(self, scene):
        self._scene = scene
        scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self._forget_removed())
        self._show([])

    def addAttribute(self, node_type, name, value):
        self._attributes[name] = value

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        node = node if node in self._nodes() else None
        if node is not self._current:
            self._current = node
            self._show([node] if node else [])
            self.currentNodeChanged.emit(node)

    def _nodes(self):
        return [
            node
            for node in (self._scene.GetNodes() if self._scene else ())
            if any(map(node.IsA, self.nodeTypes))
            and not node.GetHideFromEditors()
            and all(node.GetAttribute(name) == value for name, value in self._attributes.items())
        ]

    def _forget_removed(self):
        self.setCurrentNode(self._current)

    def _show(self, nodes):
        self._box.clear()
        self._box.addItem(", ".join(node.GetName() for node in nodes) or "None")


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = Signal()
    _checked = frozenset()

    def checkedNodes(self):
        return [node for node in self._nodes() if id(node) in self._checked]

    def uncheckedNodes(self):
        return [node for node in self._nodes() if id(node) not in self._checked]

    def setCheckState(self, node, state):
        if (state == Qt.Checked) != (id(node) in self._checked):
            self._checked = {
                id(each): each for each in [*self.checkedNodes(), node] if each is not node or state == Qt.Checked
            }
            self._show(self.checkedNodes())
            self.checkedNodesChanged.emit()


ALL = (ctkCollapsibleButton, ctkPathLineEdit, qMRMLNodeComboBox, qMRMLCheckableNodeComboBox)
