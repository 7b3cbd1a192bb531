"""The whole-heart module."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleLogic

# In a checkout, Slicer puts only the module's own folder on the path, and the package lies one above it.
_ROOT = Path(__file__).resolve().parents[1]
if (_ROOT / "heartmesh").is_dir() and str(_ROOT) not in sys.path:
    sys.path.append(str(_ROOT))


class LinFloHeart(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "LinFloHeart"
        parent.categories = ["Cardiac"]
        parent.contributors = ["The LinFloHeart developers"]
        parent.helpText = "Turns a CT or MR volume into a whole-heart model. Use LinFloHeartLogic in the console."
        parent.acknowledgementText = "The method follows LinFlo-Net, by Narayanan, Kong and Shadden."
        parent.hidden = True  # it has no panel


class LinFloHeartLogic(ScriptedLoadableModuleLogic):
    def process(self, volumeNode: Any, **options: Any) -> dict[str, Any]:
        """Mesh a volume node, and return new model nodes for the seven structures and `lv_wall`.

        It blocks until done. `options` are those of `heartmesh.mesh_whole_heart`, `out` and `progress` included.
        Input that cannot be meshed raises `heartmesh.Refusal`, and leaves the scene as it was.
        """
        from heartmesh.scene.whole_heart import mesh_volume_node

        return mesh_volume_node(volumeNode, **options)
