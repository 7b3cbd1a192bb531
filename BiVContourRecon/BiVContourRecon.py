"""The biventricle module."""

import sys
from pathlib import Path
from typing import Any

import ctk
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout, Slicer puts only the module's own folder on the path, and the package lies one above it.
_ROOT = Path(__file__).resolve().parents[1]
if (_ROOT / "heartmesh").is_dir() and str(_ROOT) not in sys.path:
    sys.path.append(str(_ROOT))

from heartmesh.core.errors import Refusal
from heartmesh.core.progress import Progress, silent
from heartmesh.scene.logic import Logic
from heartmesh.scene.panel import Panel
from heartmesh.scene.run import Planner


class BiVContourRecon(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BiVContourRecon"
        parent.categories = ["Cardiac"]
        parent.contributors = ["The LinFloHeart developers"]
        parent.helpText = (
            "<p>Turns misaligned cine contours into a biventricular model for each frame. Check one segmentation for "
            "each view, or choose a guide-point folder, or Load sample, and Apply.</p>"
            "<p>A view needs the LV pool, its myocardium and the RV pool. Each run makes a new folder. For research "
            "use only.</p>"
        )
        parent.acknowledgementText = "The method follows the point completion network of Beetz, Banerjee and Grau."


class BiVContourReconLogic(Logic):
    JOB = "biventricle"

    def process(self, views: Any, *, progress: Progress = silent, **options: Any) -> Any:
        """Return the new nodes as `Outputs`, whose keys are `lv_endo`, `lv_epi`, `rv_endo` and `wall`.

        `views` is a segmentation, a label map or a sequence of either for each view, or a guide-point folder.
        `options` are those of `heartmesh.mesh_biventricle`.
        """
        from heartmesh.scene.biventricle import biventricle_planner

        return self.start(biventricle_planner(views, **options)).result(progress)


class BiVContourReconWidget(Panel):
    LOGIC = BiVContourReconLogic
    SETTINGS = ("views", "guidePoints", "labels", "rvWall", "allFrames")
    SUMMARY = "heartmesh.biventricle.summary"

    def setup(self) -> None:
        super().setup()
        self.ui.guidePoints.filters = ctk.ctkPathLineEdit.Dirs

    def planner(self, **options: Any) -> Planner:
        from heartmesh.scene.biventricle import biventricle_planner
        from heartmesh.scene.nodes import whole_sequence

        settings, views = self.settings, self.settings["views"]
        if views and settings["guidePoints"]:
            raise Refusal("Both views and a guide-point folder are chosen.", "Clear one of them.")
        views = settings["guidePoints"] or (list(map(whole_sequence, views)) if settings["allFrames"] else views)
        return biventricle_planner(
            views, labels=settings["labels"].strip() or None, rv_wall_mm=settings["rvWall"], **options
        )

    def useSample(self, sample: Any) -> None:
        from heartmesh.scene.nodes import frames_of

        for name, value in {"views": [frames_of(view)[1] for view in sample], "guidePoints": "", "labels": ""}.items():
            self.settings[name] = value


class BiVContourReconTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_the_sample_gives_a_beating_heart()

    def test_the_sample_gives_a_beating_heart(self) -> None:
        logic = BiVContourReconLogic()
        outputs = logic.process(logic.loadSample())
        self.assertTrue(40 < outputs.report["cycle"]["lv"]["ejection_fraction_percent"] < 80)
        self.assertEqual(outputs.browser.GetSequenceNode(outputs["wall"]).GetNumberOfDataNodes(), 8)
        self.delayDisplay("Test passed")
