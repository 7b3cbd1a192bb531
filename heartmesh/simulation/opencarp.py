"""The text files of openCARP, in micrometres. Nodes are numbered from 0."""

from pathlib import Path

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.formats.numbers import lines, write_text
from heartmesh.simulation.model import Model

UNITS = "micrometres"
_POINT = "%.3f %.3f %.3f"


def write(folder: Path, model: Model) -> None:
    solid, count = model.solid, len(model.solid.tetrahedra)
    write_text(folder / "mesh.pts", f"{len(solid.nodes)}\n", lines(1000 * solid.nodes, _POINT))
    write_text(folder / "mesh.elem", f"{count}\n", lines(np.c_[solid.tetrahedra, solid.regions], "Tt %d %d %d %d %d"))
    if model.fibres:
        write_text(folder / "mesh.lon", "2\n", lines(np.hstack([*model.directions.values()]), " ".join(["%.7f"] * 6)))
    else:  # an element without a fibre is bath
        write_text(folder / "mesh.lon", "1\n", "0 0 0\n" * count)
    for name, chosen in model.faces.items():
        _write_nodes(folder / f"{name}.vtx", np.unique(solid.boundary.faces[chosen]))
        write_text(folder / f"{name}.surf", f"{len(chosen)}\n", lines(solid.boundary.faces[chosen], "Tr %d %d %d"))
    for name, values in zip(("transmural", "apex_to_base"), model.coordinates.values(), strict=False):
        write_text(folder / f"{name}.dat", lines(values, "%.6f"))
    if model.frames:
        used = np.unique(solid.boundary.faces)
        _write_nodes(folder / "motion" / "boundary.vtx", used)
        for name, moves in model.frames.items():
            write_text(folder / "motion" / f"{name}.vec", lines(1000 * moves[used], _POINT))


def _write_nodes(path: Path, numbers: Array) -> None:
    write_text(path, f"{len(numbers)}\nintra\n", lines(numbers, "%d"))
