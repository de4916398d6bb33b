"""The scorer's timings for the command and for its baseline, in turn, and each `field` drive once we have started."""

import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from field_bags import field_bags
from real_scans import SHARED

from plant_perception import process

OURS, BASELINE = f"{sys.executable} -m plant_perception", f"{sys.executable} {SHARED / 'benchmark/baseline.py'}"
ROUNDS = 3


def scored(command: str, suite: str) -> dict[str, float]:
    environment = os.environ | {"PLANT_PERCEPTION": command, "PYTHONDONTWRITEBYTECODE": "1"}
    line = subprocess.check_output([sys.executable, SHARED / "benchmark/score.py", suite], env=environment)
    return json.loads(line)[suite]


def main() -> None:
    for suite, figure in (("field", "times_real_time"), ("growth", "seconds_per_scan")):
        for _ in range(ROUNDS):
            ours, theirs = (scored(command, suite)[figure] for command in (OURS, BASELINE))
            speed = ours / theirs if figure == "times_real_time" else theirs / ours
            print(f"{suite} {figure}: {ours} against {theirs}, {speed:.1f} times as fast", flush=True)

    for _ in range(ROUNDS):
        field, robot = (scored(OURS, suite)["times_real_time"] for suite in ("field", "robot"))
        print(f"robot times_real_time: {robot}, {robot / field:.2f} of field's", flush=True)

    bags = field_bags(__doc__)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as study:
        process(bags[0], first)  # loads everything
        for bag in bags:
            began = time.perf_counter()
            process(bag, study)
            share = (time.perf_counter() - began) / float(np.load(bag.with_suffix(".npz"))["seconds"])
            print(f"{bag.name}, from the bag to the tables: {share:.0%} of its duration")


if __name__ == "__main__":
    main()
