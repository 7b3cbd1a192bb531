"""The whole-heart module."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a checkout, Slicer puts only the module's own folder on the path, and the package lies one above it.
_ROOT = Path(__file__).resolve().parents[1]
if (_ROOT / "heartmesh").is_dir() and str(_ROOT) not in sys.path:
    sys.path.append(str(_ROOT))

from heartmesh.core.progress import Progress, silent
from heartmesh.scene.logic import Logic
from heartmesh.scene.panel import Panel
from heartmesh.scene.run import Planner


class LinFloHeart(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "LinFloHeart"
        parent.categories = ["Cardiac"]
        parent.contributors = ["The LinFloHeart developers"]
        parent.helpText = (
            "<p>Turns a contrast CT, a bright-blood 3D MR scan or a segmentation into a whole-heart model and a "
            "thick-wall left ventricle. Choose the input, or Load sample, and Apply.</p>"
            "<p>To correct a result, edit its segmentation in Segment Editor, choose that as the input, and Apply "
            "again. Each run makes a new folder. For research use only.</p>"
        )
        parent.acknowledgementText = "The method follows LinFlo-Net, by Narayanan, Kong and Shadden."


class LinFloHeartLogic(Logic):
    JOB = "whole-heart"

    def process(self, volumeNode: Any, *, progress: Progress = silent, **options: Any) -> Any:
        """Mesh a volume, a segmentation or a sequence of either, and return the new nodes as `Outputs`.

        Its keys are the seven structures and `lv_wall`. `options` are `roi`, a markups ROI node, and those of
        `heartmesh.mesh_whole_heart`.
        """
        from heartmesh.scene.whole_heart import whole_heart_planner

        return self.start(whole_heart_planner(volumeNode, **options)).result(progress)


class LinFloHeartWidget(Panel):
    LOGIC = LinFloHeartLogic
    SETTINGS = ("input", "roi", "modality", "labels", "thinWall", "allFrames", "showConfidence")
    SUMMARY = "heartmesh.wholeheart.summary"

    def setup(self) -> None:
        super().setup()
        self.ui.showConfidence.connect("toggled(bool)", self.showResult)

    def showResult(self, *arguments: object) -> None:
        from heartmesh.scene.whole_heart import show_confidence

        super().showResult()
        if self.settings["result"] is not None:
            show_confidence(self.settings["result"], self.settings["showConfidence"])

    def planner(self, **options: Any) -> Planner:
        from heartmesh.scene.nodes import whole_sequence
        from heartmesh.scene.whole_heart import whole_heart_planner

        settings = self.settings
        return whole_heart_planner(
            whole_sequence(settings["input"]) if settings["allFrames"] else settings["input"],
            roi=settings["roi"],
            modality=None if settings["modality"] == "auto" else settings["modality"],
            labels=None if settings["labels"] == "none" else settings["labels"],
            thin_wall_mm=settings["thinWall"] or None,
            **options,
        )

    def useSample(self, sample: Any) -> None:
        for name, value in {"input": sample, "roi": None, "modality": "auto", "labels": "none"}.items():
            self.settings[name] = value


class LinFloHeartTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_the_sample_gives_a_sound_heart()

    def test_the_sample_gives_a_sound_heart(self) -> None:
        logic = LinFloHeartLogic()
        outputs = logic.process(logic.loadSample())
        self.assertEqual(outputs.report["quality"]["intersecting_faces"], 0)
        self.assertTrue(60 < outputs.report["volumes_ml"]["lv"] < 250)
        self.assertEqual(outputs.segmentation.GetSegmentation().GetNumberOfSegments(), 7)
        self.delayDisplay("Test passed")
