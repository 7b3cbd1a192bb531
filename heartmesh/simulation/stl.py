"""The boundary of the tetrahedra as STL, whole and face by face, in LPS millimetres."""

from pathlib import Path

from heartmesh.formats.stl import write_stl
from heartmesh.simulation.model import Model

UNITS = "millimetres"


def write(folder: Path, model: Model) -> None:
    nodes, triangles = model.solid.nodes, model.solid.boundary.faces
    files = {"boundary": (nodes, triangles)}
    files |= {f"faces/{name}": (nodes, triangles[chosen]) for name, chosen in model.faces.items()}
    files |= {f"motion/{name}": (nodes + moves, triangles) for name, moves in model.frames.items()}
    for name, surface in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_stl(folder / f"{name}.stl", *surface)
