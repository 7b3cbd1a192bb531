"""The XDMF file that dolfinx reads, with the grid and marker names of cardiac-geometriesx, in millimetres.

The numbers are within the XML, since HDF5 would need another package.
"""

import json
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from heartmesh.core.volume import Array
from heartmesh.formats.numbers import lines, write_text
from heartmesh.simulation.model import Model

UNITS = "millimetres"


def write(folder: Path, model: Model) -> None:
    solid = model.solid
    markers: dict[str, tuple[int, int]] = {}
    facet_tags = np.zeros(len(solid.boundary.faces), int)
    for name, chosen in model.faces.items():
        facet_tags[chosen] = markers.setdefault(model.part.markers.get(name, name), (len(markers) + 1, 2))[0]
    markers |= {name: (value, 3) for value, name in model.part.regions.items() if (solid.regions == value).any()}
    write_text(folder / "markers.json", json.dumps(markers, indent=2), "\n")

    root = Element("Xdmf", Version="3.0")
    domain = SubElement(root, "Domain")
    _add_table(SubElement(_add_grid(domain, "Mesh", solid.tetrahedra), "Geometry", GeometryType="XYZ"), solid.nodes)
    for name, cells, tags in (
        ("Cell tags", solid.tetrahedra, solid.regions),
        ("Facet tags", solid.boundary.faces, facet_tags),
    ):
        grid = _add_grid(domain, name, cells)
        SubElement(grid, "Geometry", Reference="/Xdmf/Domain/Grid[@Name='Mesh']/Geometry")
        _add_table(SubElement(grid, "Attribute", Name=name, AttributeType="Scalar", Center="Cell"), tags[:, None])
    indent(root)
    write_text(folder / "mesh.xdmf", '<?xml version="1.0"?>\n', tostring(root, "unicode"), "\n")

    fields = dict(vars(model.fibres)) if model.fibres else {}
    if model.motion is not None:
        used = np.unique(solid.boundary.faces)
        fields |= {"boundary_nodes": used, "displacement": model.motion[:, used]}
    if fields:
        np.savez(folder / "fields.npz", **fields)


def _add_grid(domain: Element, name: str, cells: Array) -> Element:
    grid, corners = SubElement(domain, "Grid", Name=name, GridType="Uniform"), cells.shape[1]
    sizes = {"NumberOfElements": str(len(cells)), "NodesPerElement": str(corners)}
    _add_table(SubElement(grid, "Topology", sizes, TopologyType="Tetrahedron" if corners == 4 else "Triangle"), cells)
    return grid


def _add_table(parent: Element, table: Array) -> None:
    kind, number = ("Float", "%.9g") if table.dtype.kind == "f" else ("Int", "%d")
    item = SubElement(parent, "DataItem", Dimensions="{} {}".format(*table.shape), NumberType=kind, Format="XML")
    item.text = "\n" + lines(table, " ".join([number] * table.shape[1]))
