"""What the panels of both modules share: running a job in the background, and showing and exporting its result."""

import json
import logging
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import ctk
import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from heartmesh.core import resources
from heartmesh.core.errors import Refusal
from heartmesh.formats.folders import REPORT
from heartmesh.jobs.process import Cancelled, Worker
from heartmesh.scene.logic import Logic
from heartmesh.scene.run import Planner, Run
from heartmesh.scene.settings import Settings

_SHARED = ("model", "device", "refine", "result", "solver", "part", "edgeLength", "exportFolder", "showVolumeMesh")
_POLL_SECONDS = 0.015


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A module's own .ui file holds its inputs, whose names are `SETTINGS`. The shared one follows it."""

    LOGIC: ClassVar[type[Logic]]
    SETTINGS: ClassVar[tuple[str, ...]]
    SUMMARY: ClassVar[str]
    """The module with the job's `summary_rows` and `notices`."""

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        self.run: Run | None = None
        self._reports: tempfile.TemporaryDirectory[str] | None = None
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def planner(self, **options: Any) -> Planner:
        """The job that Apply starts, with the shared `options`."""
        raise NotImplementedError

    def useSample(self, sample: Any) -> None:
        raise NotImplementedError

    def setup(self) -> None:
        from heartmesh.jobs.export import PARTS, SOLVERS
        from heartmesh.scene import record, terminology

        ScriptedLoadableModuleWidget.setup(self)
        self.logic, page = self.LOGIC(), slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        page.layout().addWidget(slicer.util.loadUI(str(resources.PANEL)))
        self.layout.addWidget(page)
        self.layout.addStretch(1)
        self.ui = ui = slicer.util.childWidgetVariables(page)
        ui.solver.addItems(list(SOLVERS))
        ui.part.addItems(list(PARTS[self.logic.JOB]))
        ui.exportFolder.filters = ctk.ctkPathLineEdit.Dirs
        ui.result.addAttribute("vtkMRMLTextNode", record.JOB_ATTRIBUTE, self.logic.JOB)
        widgets = {name: getattr(ui, name) for name in (*self.SETTINGS, *_SHARED)}
        for widget in widgets.values():
            if widget.inherits("qMRMLNodeComboBox"):
                widget.setMRMLScene(slicer.mrmlScene)
        self.settings = Settings(widgets, self.logic.getParameterNode)
        self._timer = qt.QTimer()
        self._timer.interval = 10
        self._timer.connect("timeout()", self._poll)
        ui.sampleButton.connect("clicked()", self.onLoadSample)
        ui.applyButton.connect("clicked()", self.onApply)
        ui.reportButton.connect("clicked()", self.onOpenReport)
        ui.exportButton.connect("clicked()", self.onExport)
        ui.result.connect("currentNodeChanged(vtkMRMLNode*)", self.showResult)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._followScene)
        terminology.load()
        self._followScene()

    def cleanup(self) -> None:
        self.removeObservers()
        self._timer.stop()
        if self.run is not None:
            self.run.stop()
        Worker.dismiss_warm()
        self._removeReports()

    def onLoadSample(self) -> None:
        from heartmesh.scene.samples import sample_planner

        self._start(lambda: sample_planner(self.logic.JOB), self.useSample, "The synthetic sample is loaded.")

    def onApply(self) -> None:
        if self.run is not None:
            self.run.cancel()
            self.ui.statusLabel.text = "Cancelling..."
            return
        options = {"model": self.settings["model"] or None, "device": self.settings["device"]}
        self._start(lambda: self.planner(refine=self.settings["refine"], **options), self._useResult, "Done.")

    def onExport(self) -> None:
        from heartmesh.scene.export import export_planner

        settings, out = self.settings, self.settings["exportFolder"]

        def planner() -> Planner:
            if not out:
                raise Refusal("No folder is chosen.", "Choose the folder to export to.")
            options = {"part": settings["part"], "edge_length_mm": settings["edgeLength"] or None}
            return export_planner(
                settings["result"], out, settings["solver"], show=settings["showVolumeMesh"], **options
            )

        self._start(planner, lambda mesh: self._useExport(mesh, Path(out)), f"Exported to {out}")

    def onOpenReport(self) -> None:
        from heartmesh.scene import record

        self._reports = self._reports or tempfile.TemporaryDirectory(prefix="heartmesh-")
        page = record.unpack(self.settings["result"]).extract("report.html", tempfile.mkdtemp(dir=self._reports.name))
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(page))

    def showResult(self, *arguments: object) -> None:
        from heartmesh.scene import record

        result, table, rows, notices = self.settings["result"], self.ui.resultsTable, [], []
        try:
            if result is not None:
                summary, report = import_module(self.SUMMARY), record.report_of(result)
                rows, notices = list(summary.summary_rows(report)), list(summary.notices(report))
        except Refusal as refusal:
            notices = [str(refusal)]
        self.ui.noticesLabel.text, self.ui.noticesLabel.visible = "\n".join(notices), bool(notices)
        table.setRowCount(len(rows))
        table.setFixedHeight(len(rows) * table.verticalHeader().defaultSectionSize + 4)
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells):
                table.setItem(row, column, qt.QTableWidgetItem(text))
        self._showState()

    def _start(self, planner: Callable[[], Planner], use: Callable[[Any], object], done: str) -> None:
        self.ui.statusLabel.text, self.ui.progressBar.value, self._use, self._done = "Starting...", 0, use, done
        self.parent.enabled = False  # a first installation lets events through, and a second click must not start
        try:
            self.run = self.logic.start(planner())
            self._timer.start()
        except Exception as error:
            self._showError(error)
        self.parent.enabled = True
        self._showState()

    def _poll(self) -> None:
        run = self.run
        assert run is not None
        has_ended = run.poll(_POLL_SECONDS, self._showProgress)
        self.ui.deviceLabel.text = run.device or self.ui.deviceLabel.text
        if not has_ended:
            return
        self._timer.stop()
        self.run = None
        try:
            outcome = run.result()
            self.ui.statusLabel.text = self._done
            self._use(outcome)
        except Exception as error:
            self._showError(error)
        self._showState()

    def _useResult(self, outputs: Any) -> None:
        self._hideResult()
        self.settings["result"] = outputs.record
        if outputs.chart is not None:
            slicer.modules.plots.logic().ShowChartInLayout(outputs.chart)
        if outputs.browser is not None:
            slicer.modules.sequences.showSequenceBrowser(outputs.browser)
        if slicer.app.layoutManager() is not None:
            slicer.util.resetThreeDViews()

    def _useExport(self, mesh: Any, out: Path) -> None:
        report = json.loads((out / REPORT).read_bytes())
        good = report["quality"]["percent_over_0_2"]
        quality = f"{report['tetrahedra']:,} tetrahedra, {good}% with a scaled Jacobian over 0.2"
        self.ui.statusLabel.text = "\n".join([self._done, quality, *report["notices"]])
        if mesh is not None:
            self._hideResult()

    def _hideResult(self) -> None:
        from heartmesh.scene import record

        for node in record.outputs_of(self.settings["result"]) if self.settings["result"] else ():
            if node.IsA("vtkMRMLDisplayableNode"):
                node.SetDisplayVisibility(False)

    def _showProgress(self, stage: str, fraction: float) -> None:
        self.ui.statusLabel.text, self.ui.progressBar.value = stage, round(100 * fraction)

    def _showError(self, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self.ui.statusLabel.text = "Cancelled."
        elif isinstance(error, Refusal):
            self.ui.statusLabel.text = f"{error.cause}\n{error.remedy}"
        else:
            logging.getLogger("heartmesh").error("The job failed.", exc_info=error)
            self.ui.statusLabel.text = f"{type(error).__name__}: {error}\nThe application log has the traceback."

    def _showState(self) -> None:
        ui, is_idle, has_result = self.ui, self.run is None, self.ui.resultsTable.rowCount > 0
        ui.applyButton.text = "Apply" if is_idle else "Cancel"
        ui.progressBar.visible = not is_idle
        ui.sampleButton.enabled = is_idle
        ui.resultsTable.visible = ui.reportButton.enabled = has_result
        ui.exportButton.enabled = is_idle and has_result

    def _onSceneClosing(self, *arguments: object) -> None:
        if self.run is not None:
            self.run.cancel()
        self._removeReports()

    def _followScene(self, *arguments: object) -> None:
        self.removeObservers(self._showSettings)
        self.addObserver(self.logic.getParameterNode(), "ModifiedEvent", self._showSettings)
        self.settings.show()
        self.showResult()

    def _showSettings(self, *arguments: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.settings.show()

    def _removeReports(self) -> None:
        if self._reports is not None:
            self._reports.cleanup()
            self._reports = None
