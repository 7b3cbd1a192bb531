"""SNOMED CT codes for segments and models, and the structure that a user's segment stands for."""

import re

import slicer

from heartmesh.core import anatomy, resources

_DICOM = "Segmentation category and type - DICOM master list"
_OURS = "Segmentation category and type - LinFloHeart"  # Slicer's own lists have no myocardium
_TYPES = {
    anatomy.MYOCARDIUM: ("74281007", "Myocardium"),
    anatomy.LA: ("82471001", "Left atrium"),
    anatomy.LV: ("87878005", "Left ventricle"),
    anatomy.RA: ("73829009", "Right atrium"),
    anatomy.RV: ("53085002", "Right ventricle"),
    anatomy.AORTA: ("15825003", "Aorta"),
    anatomy.PULMONARY_ARTERY: ("81040000", "Pulmonary artery"),
}


def load() -> None:
    logic = slicer.modules.terminologies.logic()
    logic.LoadTerminologyFromFile(str(resources.TERMINOLOGY))


def entry(structure: int) -> str:
    context, (code, meaning) = _OURS if structure == anatomy.MYOCARDIUM else _DICOM, _TYPES[structure]
    category = "SCT^123037004^Anatomical Structure"
    return f"{context}~{category}~SCT^{code}^{meaning}~^^~Anatomic codes - DICOM master list~^^~^^"


def structure_of(name: str, terminology: str) -> int | None:
    """The name decides, since users rename a segment more readily than they recode it."""
    codes = {code: structure for structure, (code, _) in _TYPES.items()}
    coded = re.match(r"[^~]*~[^~]*~SCT\^(\d+)", terminology)
    return anatomy.structure_named(name) or codes.get(coded[1] if coded else "")
