"""PySide6 behind PythonQt's rules, so that code which passes here does not lean on PySide's own."""

import inspect
import types
from functools import partial

from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

from support.host import widgets

slot_errors = []
"""PythonQt only prints what a slot raises. Tests fail on it."""


def wrap(value):
    if isinstance(value, list):
        return [wrap(each) for each in value]
    return Wrapped(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value._object if isinstance(value, Wrapped) else value


def _forward(function, *arguments):
    return wrap(function(*map(unwrap, arguments)))


class Wrapped:
    """Properties are attributes, no other attribute can be set, and `connect` takes a signature."""

    def __init__(self, target):
        vars(self)["_object"] = target

    def _property(self, name):
        meta = self._object.metaObject()
        return meta.property(index) if (index := meta.indexOfProperty(name)) >= 0 else None

    def __getattr__(self, name):
        name = "objectName" if name == "name" else name
        if self._property(name) is not None:
            return wrap(self._object.property(name))
        return partial(_forward, getattr(self._object, name))

    def __setattr__(self, name, value):
        if (found := self._property(name)) is None or not found.isWritable():
            raise AttributeError(f"'{name}' is no writable property of {self.className()}")
        assert self._object.setProperty(name, int(value) if found.typeName() == "int" else value)

    def className(self):
        return self._object.metaObject().className()

    def connect(self, signature, function):
        """A slot gets as many arguments as it declares. A wrong signature, which PythonQt only warns of, raises."""
        known = signature.replace("vtkMRMLNode*", "PyObject")
        assert self._object.metaObject().indexOfSignal(known) >= 0, f"{self.className()} has no signal {signature}"
        declared = inspect.signature(function).parameters.values()
        count = 9 if any(each.kind is each.VAR_POSITIONAL for each in declared) else len(declared)
        count = 0 if signature.endswith("()") else count

        def slot(*arguments):
            try:
                function(*map(wrap, arguments[:count]))
            except Exception as error:
                slot_errors.append(error)

        getattr(self._object, signature.partition("(")[0]).connect(slot)
        return True


def _loader():
    loader = QtUiTools.QUiLoader()
    for widget in widgets.ALL:
        loader.registerCustomWidget(widget)
    return Wrapped(loader)


def qt_module(opened_urls):
    """Only the classes that the extension and `slicer.util.loadUI` use."""
    qt = types.ModuleType("qt")
    qt.Qt, qt.QUrl, qt.QFile, qt.QIcon = QtCore.Qt, QtCore.QUrl, QtCore.QFile, QtGui.QIcon
    qt.QTableWidgetItem, qt.QTimer, qt.QUiLoader = QtWidgets.QTableWidgetItem, partial(_forward, QtCore.QTimer), _loader
    qt.QDesktopServices = types.SimpleNamespace(openUrl=opened_urls.append)
    return qt
