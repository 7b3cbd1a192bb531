"""Rebuilding the template, and with it the thick-wall LV, from a label map; and the templates' tetrahedra."""

import json
from pathlib import Path

from heartmesh.core import anatomy
from heartmesh.core.errors import Refusal
from heartmesh.core.heart import lv_wall
from heartmesh.core.progress import Progress, silent
from heartmesh.core.resources import BIVENTRICLE_MODEL, TEMPLATE, TEMPLATE_RECIPE
from heartmesh.formats.complexes import template_hash
from heartmesh.formats.folders import check_replaceable, staged
from heartmesh.formats.labels import read_labels
from heartmesh.formats.meshes import write_mesh
from heartmesh.formats.names import image_stem
from heartmesh.formats.recipes import read_recipe
from heartmesh.geometry.surfaces import smallest_angles_degrees
from heartmesh.jobs.common import report_header
from heartmesh.simulation.parts import PARTS
from heartmesh.simulation.template_files import file_name, write_volume_template
from heartmesh.simulation.volume_templates import build_volume_template
from heartmesh.wholeheart.template import check_template, load_template
from heartmesh.wholeheart.template_builder import build_template
from heartmesh.wholeheart.template_labels import TemplateRecipe


def make_template(
    source: Path,
    landmarks: Path,
    out: Path,
    *,
    labels: str = "heartmesh",
    recipe: Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Path:
    """Writes `template.vtp` and `lv_wall.vtp` into `out`, and returns the first."""
    check_replaceable(out, ["template.vtp", "lv_wall.vtp"], [source], overwrite)
    sizes = read_recipe(recipe or TEMPLATE_RECIPE, lambda table: TemplateRecipe(**table))
    try:
        points = dict(json.loads(landmarks.read_bytes()))
    except (ValueError, TypeError) as error:
        raise Refusal(f"The landmarks cannot be read: {error}.", "See docs/template.md.") from error
    volume = read_labels(source, labels)
    if missing := [name for name, value in anatomy.STRUCTURES.items() if not (volume.array == value).any()]:
        raise Refusal(f"{source} lacks: {', '.join(missing)}.", "A template needs all seven structures.")
    progress("Building the template", 0.1)
    template = build_template(volume, points.get(image_stem(source), points), sizes)
    check_template(template)
    report = report_header("template", source) | {
        "template": template_hash(template),
        "faces": len(template.faces),
        "smallest_angle_degrees": round(float(smallest_angles_degrees(template.points, template.faces).min()), 2),
    }
    with staged(out, report) as folder:
        write_mesh(folder / "template.vtp", template)
        write_mesh(folder / "lv_wall.vtp", lv_wall(template))
    return out / "template.vtp"


def make_volume_templates(out: Path, *, overwrite: bool = False, progress: Progress = silent) -> list[Path]:
    """Writes each part's tetrahedra for the shipped template and the shipped biventricle model, as in Resources."""
    from heartmesh.biventricle.model import load_model

    sources = [TEMPLATE, BIVENTRICLE_MODEL]
    check_replaceable(out, [*map(file_name, PARTS)], sources, overwrite)
    templates = {"whole-heart": load_template(), "biventricle": load_model(BIVENTRICLE_MODEL).shape.template}
    with staged(out, report_header("volume-templates", *sources)) as folder:
        for number, (name, part) in enumerate(PARTS.items()):
            progress(f"Filling {name}", number / len(PARTS))
            template = templates[part.job]
            write_volume_template(folder / file_name(name), build_volume_template(name, template), template)
    return [out / file_name(name) for name in PARTS]
