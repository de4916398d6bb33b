"""The package's own messages."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from plant_perception.config import Settings
from plant_perception.io.messages import OWN, all_types, message, point, points, time_message
from plant_perception.model import Sighting
from plant_perception.publishing.visits import stamp_at, visit_message
from plant_perception.study.results import Result
from plant_perception.tracking.nodes import link_nodes


def plants_message(result: Result, header: Any) -> Any:
    plants = [plant_message(sighting) for sighting in result.sightings]
    return message(OWN + "Plants", **_preamble(result, header), aligned=result.aligned, plants=plants)


def correspondences_message(result: Result, header: Any) -> Any:
    links = [
        _filled("Correspondence", asdict(link), from_visit=link.from_visit or 0) for link in result.correspondences
    ]
    return message(OWN + "Correspondences", **_preamble(result, header), correspondences=links)


def node_correspondences_message(result: Result, header: Any, settings: Settings) -> Any:
    plants = []
    for sighting in result.sightings:
        if previous := result.previous.get(sighting.identity.plant.id):
            matches = link_nodes(previous, sighting, settings)
            before, now = matches.pairs.T.astype(np.uint32, order="C")
            links = {"from_nodes": before, "to_nodes": now, "confidences": matches.confidences.astype(np.float32)}
            since = time_message(stamp_at(previous.time))
            plants.append(message(OWN + "NodeLinks", plant_id=sighting.identity.plant.id, from_time=since, **links))
    return message(OWN + "NodeCorrespondences", **_preamble(result, header), plants=plants)


def plant_message(sighting: Sighting) -> Any:
    plant, identity, base = sighting.plant, sighting.identity, sighting.plant.base
    leaves = [
        _filled(
            "Leaf",
            vars(leaf.blade) | vars(leaf.placement),
            leaf_id=link.id,
            match_confidence=link.confidence,
            midrib=points(base + leaf.blade.midrib),
        )
        for leaf, link in zip(plant.leaves, identity.leaves, strict=True)
    ]
    forks = [
        _filled("Fork", vars(fork), branch_id=link.id, crotch=point(base + fork.crotch))
        for fork, link in zip(plant.forks, identity.branches, strict=True)
    ]
    skeleton = message(
        OWN + "Skeleton",
        nodes=points(base + plant.skeleton.nodes),
        parents=plant.skeleton.parents.astype(np.int32),
        radii=plant.skeleton.radii.astype(np.float32),
        leaf_ids=node_leaf_ids(sighting),
    )
    return _filled(
        "Plant",
        vars(plant) | {"leaf_area_m2": plant.leaf_area_m2},
        plant_id=identity.plant.id,
        time=time_message(stamp_at(sighting.time)),
        base=point(base),
        match_confidence=identity.plant.confidence,
        skeleton=skeleton,
        leaves=leaves,
        forks=forks,
    )


def node_leaf_ids(sighting: Sighting) -> np.ndarray:
    return np.array([0, *(link.id for link in sighting.identity.leaves)], np.uint32)[sighting.plant.skeleton.organs]


def _preamble(result: Result, header: Any) -> dict[str, Any]:
    visit = visit_message(result.visit.key, result.visit.site, result.visit.time, result.number)
    return {"header": header, "visit": visit, "revision": result.revision, "final": result.final}


def _filled(name: str, namesakes: dict[str, Any], **fields: Any) -> Any:
    """Build a message whose other fields have the model's own names."""
    values = {field: (namesakes | fields)[field] for field, _ in all_types().fielddefs[OWN + name][1]}
    return message(OWN + name, **{field: math.nan if value is None else value for field, value in values.items()})
