"""Segmentation and tracking against labelled clouds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from plant_perception.errors import InputError
from plant_perception.evaluation.instances import Agreement, agreement, instance_scores
from plant_perception.evaluation.occasions import visit_at
from plant_perception.geometry.bounds import inside
from plant_perception.geometry.overlay import laid_onto
from plant_perception.io.clouds import READERS, field_names, read_points
from plant_perception.io.scan_list import is_scan_list, read_scan_list
from plant_perception.model import STEM
from plant_perception.store.points import SEMANTIC_LEAF, SEMANTIC_STEM, LabelledPoints
from plant_perception.store.visits import Visit, stored_settings
from plant_perception.study.reader import Study, choose_site

LEAVES_PER_PLANT = 2**31  # packs a plant_id and a leaf_id into one label
REACH = 2.5  # point spacings of the study's cloud, within which a true point takes a label
SAME_POINT = 1e-4  # m


@dataclass(frozen=True)
class TruthFormat:
    organs: str = "organ"
    units: str = "m"
    up: str = "z"
    level: bool = False


def evaluate_labels(
    folder: str | Path,
    truth: str | Path | Sequence[str | Path],
    *,
    organs: str = "organ",
    units: str = "m",
    up: str = "z",
    align: bool = False,
) -> dict[str, float]:
    """Score a study against a scan list of labelled clouds, or against one cloud for each of its visits, in order.

    A cloud has the field `organs` as `--organs` takes it, with leaf numbers that hold over the season, and
    `plant_id` if it has several plants. A cloud in the form that we write will do as well. With `align`, each
    cloud is first laid onto its visit's map.
    """
    paths = [Path(path) for path in ([truth] if isinstance(truth, str | Path) else truth)]
    overlaps: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    plants: dict[str, list[Agreement]] = defaultdict(list)
    leaves: dict[str, list[Agreement]] = defaultdict(list)
    with Study(folder) as study:
        study.require_whole()
        for visit, path in _pair_with_visits(study.visits, paths):
            form = TruthFormat(organs, units, up, _was_stood_on_ground(study, visit))
            true, own = _read_truth(path, form), study.labelled(visit)
            if align and true.semantic.any() and own.semantic.any():
                crop, mapped = (each.points[each.semantic > 0] for each in (true, own))
                true = replace(true, points=laid_onto(true.points, crop, mapped))
            found = _carried_over(own, true.points, path)
            for name, kinds in (("plant", (1, 2)), ("stem", (SEMANTIC_STEM,)), ("leaf", (SEMANTIC_LEAF,))):
                wanted, given = (np.isin(one.semantic, kinds, kind="sort") for one in (true, found))
                overlaps[name] += (wanted & given).sum(), (wanted | given).sum()
            labelled = _over_the_area_of(true.points, own.points)
            for scored, label in ((plants, _plant_labels), (leaves, _leaf_labels)):
                scored[visit.site].append(_agreement(label, true, found, own, labelled))
    scores = {f"{name}_iou": float(shared / either) for name, (shared, either) in overlaps.items() if either}
    for name, sites in (("plant", plants), ("leaf", leaves)):
        scores |= {f"{name}_{score}": value for score, value in instance_scores(list(sites.values())).items()}
    return scores


def _pair_with_visits(visits: Sequence[Visit], paths: Sequence[Path]) -> Iterator[tuple[Visit, Path]]:
    by_source = {visit.source: visit for visit in visits}
    for place, path in enumerate(paths):
        if is_scan_list(path):
            scans, faults = read_scan_list(path)
            if faults:
                raise faults[0]
            for scan in scans:
                site = choose_site(visits, scan.site, f"Mend {path}, or name one of")
                own = [visit for visit in visits if visit.site == site]
                same_file = [visit for visit in own if visit.source == str(scan.path.resolve())]
                yield (
                    same_file[0] if len(same_file) == 1 else visit_at(own, scan.time or own[0].time, str(scan.path)),
                    scan.path,
                )
        elif str(path.resolve()) in by_source:
            yield by_source[str(path.resolve())], path
        elif len(paths) == len(visits):
            yield visits[place], path
        else:
            raise InputError(
                f"{path}: which of the {len(visits)} visits is it of? Give a scan list of the labelled clouds."
            )


def _was_stood_on_ground(study: Study, visit: Visit) -> bool:
    settings = stored_settings(study.connection, visit)
    return (
        Path(visit.source).suffix.lower() in READERS and settings.get("level", False) and not settings["single_plant"]
    )


def _read_truth(path: Path, form: TruthFormat) -> LabelledPoints:
    names = field_names(path)
    if {"semantic", "plant_id", "leaf_id"} <= names and form.organs.casefold() not in names:
        points, labels = read_points(path, form.units, form.up, ["semantic", "plant_id", "leaf_id"], form.level)
        return LabelledPoints(points, *labels)
    fields = [form.organs, *({"plant_id"} & names)]
    points, (organs, *plants) = read_points(path, form.units, form.up, fields, form.level)
    semantic = (organs >= STEM).astype(np.uint8) + (organs > STEM)
    return LabelledPoints(
        points, semantic, (semantic > 0) * (plants[0] if plants else 1), np.maximum(organs, 0, out=organs)
    )


def _carried_over(own: LabelledPoints, points: np.ndarray, path: Path) -> LabelledPoints:
    """Give each true point the labels of the nearest point of the study, if one is near."""
    some = slice(None, None, len(points) // 10_000 + 1)
    if own.points.shape == points.shape and np.abs(own.points[some] - points[some]).max() < SAME_POINT:
        return own  # the visit's own cloud was labelled
    tree = KDTree(own.points, balanced_tree=False)
    sample = own.points[own.semantic > 0] if own.semantic.any() else own.points
    spacing = np.median(tree.query(sample[:: len(sample) // 1000 + 1], k=[5])[0])
    nearest = tree.query(points, distance_upper_bound=max(REACH * spacing, SAME_POINT), workers=-1)[1]
    if len(np.unique(nearest)) < 0.01 * min(len(points), len(own.points)):
        raise InputError(f"{path}: its points lie elsewhere than the visit's. Check its frame, --units and --up.")
    return LabelledPoints(points, *(np.append(one, 0)[nearest] for one in (own.semantic, own.plant_ids, own.leaf_ids)))


def _plant_labels(cloud: LabelledPoints, rows: np.ndarray) -> np.ndarray:
    return cloud.plant_ids[rows]


def _leaf_labels(cloud: LabelledPoints, rows: np.ndarray) -> np.ndarray:
    leaf_ids = cloud.leaf_ids[rows]
    return np.where(leaf_ids > 0, cloud.plant_ids[rows].astype(np.int64) * LEAVES_PER_PLANT + leaf_ids, 0)


def _over_the_area_of(others: np.ndarray, points: np.ndarray) -> np.ndarray:
    low, high = ([bound(others[:, axis]) for axis in (0, 1)] for bound in (np.min, np.max))
    return inside(points, np.array([*low, *np.nextafter(high, np.inf)]))


def _agreement(
    label: Callable[[LabelledPoints, np.ndarray], np.ndarray],
    true: LabelledPoints,
    found: LabelledPoints,
    own: LabelledPoints,
    labelled: np.ndarray,
) -> Agreement:
    """An instance on no true point counts against us too, unless it lies beyond the area that was labelled."""
    crop = (true.plant_ids > 0) | (true.leaf_ids > 0) | (found.plant_ids > 0)
    given, ghosts = label(found, crop), 0
    if found is not own:
        ghosts = int(np.count_nonzero(np.setdiff1d(label(own, labelled & (own.plant_ids > 0)), given)))
    return agreement(label(true, crop), given, ghosts)
