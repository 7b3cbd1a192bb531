"""The biventricle module."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleLogic

# In a checkout, Slicer puts only the module's own folder on the path, and the package lies one above it.
_ROOT = Path(__file__).resolve().parents[1]
if (_ROOT / "heartmesh").is_dir() and str(_ROOT) not in sys.path:
    sys.path.append(str(_ROOT))


class BiVContourRecon(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BiVContourRecon"
        parent.categories = ["Cardiac"]
        parent.contributors = ["The LinFloHeart developers"]
        parent.helpText = "Turns cine contours into a biventricular model. Use BiVContourReconLogic in the console."
        parent.acknowledgementText = "The method follows the point completion network of Beetz, Banerjee and Grau."
        parent.hidden = True  # it has no panel


class BiVContourReconLogic(ScriptedLoadableModuleLogic):
    def process(self, views: Any, **options: Any) -> dict[str, Any]:
        """Return new model nodes `lv_endo`, `lv_epi`, `rv_endo` and `wall`. Over a cycle they follow a new browser.

        `views` is a segmentation, a label map or a sequence of either for each view, or a guide-point folder.
        It blocks until done. `options` are those of `heartmesh.mesh_biventricle`, `out` and `progress` included.
        Input that cannot be meshed raises `heartmesh.Refusal`, and leaves the scene as it was.
        """
        from heartmesh.scene.biventricle import mesh_view_nodes

        return mesh_view_nodes(views, **options)
