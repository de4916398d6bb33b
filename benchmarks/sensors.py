"""Simulated drives of a spinning lidar over tall maize and a line scanner over sugar beet, each with its overlay."""

import argparse
import tempfile
from pathlib import Path

from plant_perception import evaluate_labels, load_settings, process
from plant_perception.synthesis.drive import ROBOTS
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.season import drive_row
from plant_perception.synthesis.truth import TRUE_CLOUDS

CONFIG = Path(__file__).resolve().parents[1] / "config"


def trials(seed):
    yield "lidar", Row("maize", 16, 0.3, seed, detail=0.006, width=3), (45, 48)
    yield "line_scanner", Row("sugar_beet", 8, 0.25, seed, detail=0.0015, width=0.9), (18, 21)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=11)
    for sensor, row, ages in trials(parser.parse_args().seed):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            scans = drive_row(folder, row, ages, ROBOTS[sensor], on_progress=lambda *_: None)
            process(scans, folder / "study", load_settings(CONFIG / f"{sensor}.yaml"))
            scores = evaluate_labels(folder / "study", folder / TRUE_CLOUDS)
        print(sensor, {name: round(scores[name], 3) for name in ("plant_iou", "plant_f1", "leaf_f1", "leaf_idf1")})
