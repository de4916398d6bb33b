"""Skeletons from whatever the user names: studies, cloud files, TreeIO files, folders of those, or the simulator."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.io.clouds import READERS, read_cloud
from plant_perception.io.treeio import read_tree
from plant_perception.model import Skeleton
from plant_perception.store.database import FILE

SIMULATED = re.compile(r"simulated:(\w+)(?::([1-9]\d{0,3})(?::([1-9]\d{0,2}))?)?")
SIMULATED_COUNT = 30

Named = Iterator[tuple[str, Skeleton]]


def read_skeletons(inputs: Sequence[str | Path], settings: Settings) -> dict[str, Skeleton]:
    """Return each plant's skeleton by a name that says where it is from."""
    skeletons: dict[str, Skeleton] = {}
    for source in map(str, inputs):
        found = dict(_simulated(source) if source.startswith("simulated:") else _read(Path(source), settings))
        if not found:
            raise InputError(
                f"{source}: there is no plant in it. Name a study, a cloud or .tree file, or their folder."
            )
        skeletons |= found
    return skeletons


def _read(path: Path, settings: Settings) -> Named:
    if (path / FILE).is_file():
        yield from _of_study(path)
    elif path.is_dir():
        for file in sorted(path.glob("[!.]*")):
            if file.suffix.lower() in (".tree", *READERS) and file.suffix.lower() != ".csv":
                yield from _read(file, settings)
    elif not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    elif path.suffix.lower() == ".tree":
        yield str(path), read_tree(path)
    else:
        yield from _of_cloud(path, settings)


def _of_study(folder: Path) -> Named:
    from plant_perception.store.sightings import plant_rows, read_sighting
    from plant_perception.study.reader import Study

    with Study(folder) as study:
        for visit in study.visits:
            for plant_id, row in sorted(plant_rows(study.connection, visit).items()):
                name = f"{folder}/{visit.site}/{visit.time.isoformat()}/plant_{plant_id}"
                yield name, read_sighting(study.connection, row, visit.time).plant.skeleton


def _of_cloud(path: Path, settings: Settings) -> Named:
    from plant_perception.learning.plausibility.examples import skeleton_of

    if skeleton := skeleton_of(read_cloud(path, settings), settings.model_copy(update={"single_plant": True})):
        yield str(path), skeleton
    else:
        raise InputError(f"{path}: no plant was found in the cloud. Check --up, or leave the file out.")


def _simulated(source: str) -> Named:
    """Scan and skeletonize simulated plants, or the exactness of their skeletons would set them apart."""
    from plant_perception.learning.plausibility.examples import simulated_scan, skeleton_of
    from plant_perception.synthesis.forms import FORMS

    match = SIMULATED.fullmatch(source)
    if not match or match[1] not in FORMS:
        raise InputError(f"{source}: write simulated:SPECIES[:COUNT[:DAYS]], with one of {', '.join(FORMS)}.")
    rng, age = np.random.default_rng(0), float(match[3]) if match[3] else None
    for number in range(1, int(match[2] or SIMULATED_COUNT) + 1):
        if skeleton := skeleton_of(simulated_scan(rng, match[1], age)):
            yield f"{source}/plant_{number}", skeleton
