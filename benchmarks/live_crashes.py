"""Kills either node with SIGKILL at 20 random moments of a season's drives, and checks the study after each."""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone
from itertools import count
from pathlib import Path

import numpy as np

from plant_perception.store.database import FILE
from plant_perception.store.sightings import read_identities
from plant_perception.store.visits import ALL, select_visits
from plant_perception.synthesis.drive import ROBOTS, record
from plant_perception.synthesis.field import Row

sys.path.append(str(Path(__file__).resolve().parents[1] / "test" / "nodes"))
from rig import Rig

KILLS = 20
ROW = Row("tobacco", plants=10, seed=2, width=0.7, detail=0.003)


def check(rig):
    """Assert that the study is sound and holds every id that was published. Returns how many those are."""
    published, ids = list(rig.heard["plants"]), 0
    with closing(sqlite3.connect(rig.study / FILE)) as study:
        study.execute("BEGIN")
        assert study.execute("PRAGMA quick_check").fetchone() == ("ok",)
        visits = {visit.key: visit for visit in select_visits(study, ALL)}
        for message in published:
            visit = visits[message.visit.id]
            assert visit.revision >= message.revision
            if message.final or visit.state == "open":  # a visit's end may revise provisional ids
                stored = {
                    each.plant.id: {link.id for link in each.leaves} for each in read_identities(study, visit).values()
                }
                for plant in message.plants:
                    assert {leaf.leaf_id for leaf in plant.leaves} == stored[plant.plant_id]
                    ids += 1 + len(plant.leaves)
    return ids


def main(folder):
    rng, kills, scene = np.random.default_rng(0), [], ROW.scene(24)
    with Rig(folder, {"topics": ["/left/points", "/right/points"], "stretch_length": 0.4}) as rig:
        rig.start("mapper", "phenotyper")
        for day in count():
            bag, when = folder / f"day_{day}", datetime(2026, 6, 1, tzinfo=timezone.utc) + timedelta(day)
            record(bag, scene, ROBOTS["depth_camera"], when, seed=day)
            playing = rig.play_beside(bag)
            while day and len(kills) < KILLS and not playing.done():
                time.sleep(rng.uniform(0, 2.5))
                kills.append(str(rng.choice(["mapper", "phenotyper"])))
                rig.kill(kills[-1])
                check(rig)
                rig.start(kills[-1], wait=rng.random() < 0.7)  # or the next kill may meet it as it starts
            playing.result()
            if len(kills) == KILLS:
                break
        rig.until(lambda: all(rig.figures(name).get("state") == "running" for name in rig.processes))
        rig.stop("mapper", "phenotyper")
        ids = check(rig)
    with closing(sqlite3.connect(rig.study / FILE)) as study:
        visits = select_visits(study)
    places = {}
    for message in (each for each in rig.heard["plants"] if each.final):
        for plant in message.plants:
            if abs(plant.base.x - ROW.gap * (place := round(plant.base.x / ROW.gap))) < 0.05 > abs(plant.base.y):
                places.setdefault(place, set()).add(plant.plant_id)
    print(f"{kills.count('mapper')} kills of the mapper and {kills.count('phenotyper')} of the phenotyper")
    print(f"{day + 1} drives became {len(visits)} visits; the study held all {ids} published ids")
    print(f"{sum(len(each) == 1 for each in places.values())} of {ROW.plants} plants kept one id throughout")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
