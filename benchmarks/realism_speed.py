"""CPU time of the features of a whole tree, and the share of `process` that goes to plausibility."""

import csv
import tempfile
import time
import timeit
from pathlib import Path
from unittest.mock import patch

from real_scans import SHARED

from plant_perception import measuring, process
from plant_perception.config import Settings
from plant_perception.io.treeio import read_tree
from plant_perception.model import Plant
from plant_perception.realism.features import features_of
from plant_perception.realism.plausibility import judged

THESIS_MS = 60


def tree_features() -> None:
    path = SHARED / "scans/as_published/generated.tree"
    tree = read_tree(path)
    reading, features = (
        1000 * sorted(timeit.repeat(job, timer=time.process_time, number=1, repeat=21))[10]
        for job in (lambda: read_tree(path), lambda: features_of(tree))
    )
    print(f"{len(tree.nodes)} nodes: read in {reading:.1f} ms, features in {features:.1f} ms (thesis: {THESIS_MS} ms)")


def share_of_process(title: str, **settings: str) -> None:
    """Time a run on single seedlings, where a plant costs least and so plausibility weighs most."""
    with (SHARED / "scans/index.csv").open() as stream:
        paths = [SHARED / "scans" / row["path"] for row in csv.DictReader(stream) if row["set"] == "growth"]
    spent = []

    def timed(plant: Plant) -> Plant:
        start = time.process_time()
        plant = judged(plant)
        spent.append(time.process_time() - start)
        return plant

    for chosen in (paths[:2], paths[::4]):  # the first run loads the libraries
        with tempfile.TemporaryDirectory() as folder, patch.object(measuring, "judged", timed):
            spent.clear()
            start = time.process_time()
            process(chosen, Path(folder), Settings(single_plant=True, **settings), workers=1)
            total = time.process_time() - start
    each, added = 1000 * sum(spent) / len(spent), sum(spent) / (total - sum(spent))
    print(f"{title}: {each:.2f} ms of {1000 * total / len(spent):.0f} ms a plant, which adds {added:.1%}")


if __name__ == "__main__":
    tree_features()
    share_of_process("process")
    share_of_process("process --organs", organs="organ")
