"""Cardiac images to meshes that a solver accepts as they are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from heartmesh.core.errors import Refusal
    from heartmesh.core.heart import WholeHeart
    from heartmesh.core.ventricles import Biventricle
    from heartmesh.jobs.batch import mesh_batch
    from heartmesh.jobs.biventricle import mesh_biventricle
    from heartmesh.jobs.export import export_result
    from heartmesh.jobs.whole_heart import mesh_whole_heart

__version__ = "0.3.0"
__all__ = [
    "Biventricle",
    "Refusal",
    "WholeHeart",
    "export_result",
    "mesh_batch",
    "mesh_biventricle",
    "mesh_whole_heart",
]

_HOMES = {
    "Biventricle": "core.ventricles",
    "export_result": "jobs.export",
    "mesh_batch": "jobs.batch",
    "mesh_biventricle": "jobs.biventricle",
    "Refusal": "core.errors",
    "WholeHeart": "core.heart",
    "mesh_whole_heart": "jobs.whole_heart",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'heartmesh' has no attribute '{name}'")
    return getattr(import_module(f"heartmesh.{_HOMES[name]}"), name)
