"""The real plants that were scanned on many days, and a season's tracking without a study."""

import csv
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import count

import laspy
import numpy as np
from real_scans import SHARED

from plant_perception.config import Settings
from plant_perception.learning.tracker.series import Observed, Scan
from plant_perception.model import NEW, Identity, Link, Sighting
from plant_perception.tracking.visit import HISTORY_DEPTH, track

START = datetime(2026, 5, 1)


def real_series(split: str) -> dict[str, list[Scan]]:
    series: dict[str, list[Scan]] = {}
    with (SHARED / "scans/index.csv").open() as stream:
        for row in csv.DictReader(stream):
            if (row["set"], row["split"]) == ("growth", split):
                cloud = laspy.read(SHARED / "scans" / row["path"])
                series.setdefault(row["plant"], []).append(Scan(int(row["day"]), cloud.xyz, np.array(cloud.organ, int)))
    return series


def follow(visits: Sequence[Observed], settings: Settings) -> list[Sighting]:
    """Track one plant through its visits, handing out fresh ids as a study does."""
    sightings: list[Sighting] = []
    fresh = count(1)
    for visit in visits:
        time = START + timedelta(visit.day)
        (found,) = track({1: sightings[-HISTORY_DEPTH:]}, [visit.plant], time, settings).identities
        leaves, branches = (
            tuple(Link(next(fresh), link.confidence) if link.id == NEW else link for link in links)
            for links in (found.leaves, found.branches)
        )
        sightings.append(Sighting(time, visit.plant, Identity(Link(1, 1.0), leaves, branches, found.pose)))
    return sightings
