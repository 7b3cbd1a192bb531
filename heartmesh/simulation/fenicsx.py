"""The XDMF file that dolfinx reads, with the grid and marker names of cardiac-geometriesx, in millimetres."""

import json
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import h5py
import numpy as np

from heartmesh.core.volume import Array
from heartmesh.formats.numbers import write_text
from heartmesh.simulation.model import Model
from heartmesh.simulation.solid import Solid

UNITS = "millimetres"


def write(folder: Path, model: Model) -> None:
    solid = model.solid
    markers: dict[str, tuple[int, int]] = {}
    facet_tags = np.zeros(len(solid.boundary.faces), int)
    for name, chosen in model.faces.items():
        facet_tags[chosen] = markers.setdefault(model.part.markers.get(name, name), (len(markers) + 1, 2))[0]
    markers |= {name: (value, 3) for value, name in model.part.regions.items() if (solid.regions == value).any()}
    write_text(folder / "markers.json", json.dumps(markers, indent=2), "\n")

    _write_mesh(folder, solid, facet_tags)
    fields = dict(vars(model.fibres)) if model.fibres else {}
    if model.motion is not None:
        used = np.unique(solid.boundary.faces)
        fields |= {"boundary_nodes": used, "displacement": model.motion[:, used]}
    if fields:
        np.savez(folder / "fields.npz", **fields)


def _write_mesh(folder: Path, solid: Solid, facet_tags: Array) -> None:
    root = Element("Xdmf", Version="3.0")
    domain = SubElement(root, "Domain")
    with h5py.File(folder / "mesh.h5", "w") as file:

        def add(parent: Element, name: str, table: Array) -> None:
            kind, table = ("Float", table) if table.dtype.kind == "f" else ("Int", table.astype(np.int32))
            form = {"Dimensions": "{} {}".format(*table.shape), "NumberType": kind, "Precision": str(table.itemsize)}
            SubElement(parent, "DataItem", form, Format="HDF").text = f"mesh.h5:/{name}"
            if name not in file:
                file[name] = table

        for title, kind, cells, tags in (
            ("Mesh", "Tetrahedron", solid.tetrahedra, None),
            ("Cell tags", "Tetrahedron", solid.tetrahedra, solid.regions),
            ("Facet tags", "Triangle", solid.boundary.faces, facet_tags),
        ):
            grid = SubElement(domain, "Grid", Name=title, GridType="Uniform")
            sizes = {"NumberOfElements": str(len(cells)), "NodesPerElement": str(cells.shape[1])}
            add(SubElement(grid, "Topology", sizes, TopologyType=kind), f"{kind}/nodes", cells)
            add(SubElement(grid, "Geometry", GeometryType="XYZ"), "points", solid.nodes)
            if tags is not None:
                attribute = SubElement(grid, "Attribute", Name=title, AttributeType="Scalar", Center="Cell")
                add(attribute, f"{kind}/tags", tags[:, None])
    indent(root)
    write_text(folder / "mesh.xdmf", '<?xml version="1.0"?>\n', tostring(root, "unicode"), "\n")
