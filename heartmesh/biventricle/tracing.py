"""Label images to the contours of a study."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import ndimage

from heartmesh.biventricle.label_roles import assign_roles, roles_by_name
from heartmesh.core.anatomy import LV, MYOCARDIUM, RV, TITLES
from heartmesh.core.contours import Contours, Kind, Slice, Study
from heartmesh.core.errors import Refusal
from heartmesh.core.ventricles import RV_WALL
from heartmesh.core.volume import Array, transform
from heartmesh.formats.labels import Table
from heartmesh.formats.views import View
from heartmesh.geometry.masks import bounding_box, largest_part
from heartmesh.geometry.surfaces import unit

_SPECK_PIXELS = 6
# For each outline: the regions inside it, and the kind of its points by the region that lies across.
_OUTLINES = (
    ((LV,), {MYOCARDIUM: Kind.LV_ENDO, 0: Kind.LV_OPENING}),
    ((MYOCARDIUM, LV), {0: Kind.LV_EPI, RV_WALL: Kind.LV_EPI, RV: Kind.SEPTUM}),
    ((RV,), {0: Kind.RV_FREE_WALL, RV_WALL: Kind.RV_FREE_WALL, LV: Kind.RV_ENDO}),
    ((RV_WALL, RV, MYOCARDIUM, LV), {0: Kind.RV_EPI}),
)


def study_from_views(views: Sequence[View], override: Sequence[Table] = ()) -> Study:
    """`override` has no table, one for all views, or one for each."""
    if len({len(view.labels) for view in views}) > 1:
        counts = ", ".join(f"{view.name} {len(view.labels)}" for view in views)
        raise Refusal(f"The views have different numbers of frames: {counts}.", "Give the same frames of each.")
    if len(override) not in (0, 1, len(views)):
        raise Refusal(
            f"--labels is given {len(override)} times for {len(views)} views.", "Give it once, or once a view."
        )
    planes = [_planes(view) for view in views]
    for (a, ours), (b, theirs) in combinations(zip(views, planes, strict=True), 2):
        if _parallel(ours[0], theirs[0]) and any(
            abs((p.origin - q.origin) @ p.normal) < 0.5 for p in ours for q in theirs
        ):
            raise Refusal(
                f"{a.name} and {b.name} are on the same planes.", "If they are frames, list them after --frames."
            )
    groups: dict[int, list[int]] = {}
    for number, view in enumerate(views):
        if view.labels.any():
            groups.setdefault(
                next(n for n in (*groups, number) if _parallel(planes[n][0], planes[number][0])), []
            ).append(number)
    if not groups:
        raise Refusal("The label images are empty.", "Give images in which the ventricles are labelled.")
    if override:
        tables = {number: override[number % len(override)] for number in range(len(views))}
    else:
        found = assign_roles([[views[number] for number in group] for group in groups.values()])
        tables = {
            n: roles_by_name(views[n].segment_names) or table
            for group, table in zip(groups.values(), found, strict=True)
            for n in group
        }
    starts = np.cumsum([0, *map(len, planes)])
    frames = []
    for frame in range(len(views[0].labels)):
        rows = np.vstack(
            [np.zeros((0, 5)), *(_trace(views[n], frame, table, starts[n]) for n, table in tables.items())]
        )
        frames.append(Contours(rows[:, :3], rows[:, 3].astype(int), rows[:, 4].astype(int), np.ones(len(rows))))
    titles = TITLES | {RV_WALL: "RV wall"}
    notes = [
        f"{views[n].name}: " + ", ".join(f"{value} is {titles[role]}" for value, role in sorted(table.items())) + "."
        for n, table in tables.items()
    ]
    return Study([each for view in planes for each in view], frames, tuple(notes))


def _planes(view: View) -> list[Slice]:
    affine, count = view.grid.affine, view.grid.shape[0]
    normal = unit(np.cross(affine[:3, 1], affine[:3, 2]))
    names = [f"{view.name} {number}" for number in range(count)] if count > 1 else [view.name]
    return [Slice(name, view.name, affine[:3, 3] + n * affine[:3, 0], normal) for n, name in enumerate(names)]


def _parallel(a: Slice, b: Slice) -> bool:
    return bool(abs(a.normal @ b.normal) > 0.9999)


def _trace(view: View, frame: int, table: Table, first_slice: int) -> Array:
    """Rows of x, y, z, kind and slice: a point for each pixel edge on an outline, placed to a fraction of a pixel."""
    labelled = view.labels[frame] != 0
    if not labelled.any():
        return np.zeros((0, 5))
    box = bounding_box(labelled, 0)
    given = np.pad(view.labels[frame][box], ((0, 0), (3, 3), (3, 3)))
    regions = np.select(
        [given == value for value in table], [r * (r in (LV, MYOCARDIUM, RV, RV_WALL)) for r in table.values()]
    )
    # A speck far from the heart may be all that its slice has, so specks are found through the whole stack.
    islands = ndimage.label(regions.any(0))[0]
    areas = np.bincount(islands[islands > 0], minlength=1)
    regions *= (areas > max(_SPECK_PIXELS, 0.02 * areas.max()))[islands]
    for picture in regions:  # papillary muscles count as pool, and stray specks as nothing
        for pool in (RV, LV):
            picture[ndimage.binary_fill_holes(picture == pool)] = pool
        left = np.isin(picture, (LV, MYOCARDIUM))
        picture[left & ~largest_part(left)] = 0
        picture[ndimage.binary_fill_holes(left) & (picture == 0)] = LV if (picture == LV).any() else MYOCARDIUM
    rows = []
    for inside, kinds in _OUTLINES:
        mask = np.isin(regions, inside)
        smooth = ndimage.gaussian_filter(mask.astype(np.float32), (0, 0.8, 0.8))
        for step in np.array([[0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]]):
            here = np.argwhere((regions == inside[0]) & ~np.roll(mask, -step, (0, 1, 2)))
            a, b = tuple(here.T), tuple((here + step).T)
            kind = np.select([regions[b] == across for across in kinds], list(kinds.values()), -1)
            share = ((smooth[a] - 0.5) / np.maximum(smooth[a] - smooth[b], 1e-3)).clip(0, 1)
            index = here + share[:, None] * step + [box[0].start, box[1].start - 3, box[2].start - 3]
            rows.append(np.c_[transform(view.grid.affine, index), kind, first_slice + index[:, 0]][kind >= 0])
    return np.vstack(rows)
