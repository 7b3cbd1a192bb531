"""The learnt part of the shape model, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heartmesh.core.mesh import Complex
from heartmesh.core.volume import Array
from heartmesh.formats.arrays import read_arrays, write_arrays
from heartmesh.formats.complexes import complex_from_arrays, complex_to_arrays

_KIND = "biventricle shape model"


@dataclass(frozen=True)
class Shapes:
    """The mean mesh, and for each family of hearts its principal modes: (mode, vertex, 3), one deviation long."""

    template: Complex
    families: list[Array]

    def to_arrays(self) -> tuple[dict[str, Array], dict[str, Any]]:
        arrays, facts = complex_to_arrays(self.template)
        arrays |= {f"family_{number}": modes.astype(np.float16) for number, modes in enumerate(self.families)}
        return arrays, facts | {"families": len(self.families)}

    @staticmethod
    def from_arrays(arrays: dict[str, Array], facts: dict[str, Any]) -> "Shapes":
        families = [arrays[f"family_{number}"].astype(np.float32) for number in range(facts["families"])]
        return Shapes(complex_from_arrays(arrays, facts), families)


def write_shapes(path: Path, shapes: Shapes) -> None:
    write_arrays(path, _KIND, *shapes.to_arrays())


def read_shapes(path: Path) -> Shapes:
    return Shapes.from_arrays(*read_arrays(path, _KIND))
