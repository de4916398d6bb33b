"""Time, peak memory and the split by stage of each verb, the Python API and the nodes, at one size and at ten times it.

python benchmarks/speed.py [WORD...]    # only the jobs with one of these words in their name, such as `site` or `nodes`

The inputs take 4 GB in --work, and are made on the first run. Run it in the .venv of `make test`.
The split comes from py-spy, which needs the right to trace processes.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import speed_inputs as inputs
from watching import Cost, watching

from plant_perception import Settings, read_cloud
from plant_perception.io.messages import header, serialise
from plant_perception.io.pointcloud2 import cloud_message

sys.path.append(str(Path(__file__).resolve().parents[1] / "test" / "nodes"))
from rig import Rig

MOST_GROWTH = 12.0
SHOWN_SHARE, FEWEST_SAMPLES = 0.05, 20
MEASURE = """
import sys, plant_perception as pp
settings = pp.Settings(single_plant=sys.argv[1].endswith("plant.ply"))
assert pp.measure(pp.Stretch(pp.read_cloud(sys.argv[1], settings)), settings).plants
"""
STREAM = """
import sys, plant_perception as pp
from plant_perception.io.scan_list import Path, read_scan_list
with pp.Pipeline(sys.argv[2], pp.Settings()) as pipeline:
    for scan in read_scan_list(Path(sys.argv[1]))[0]:
        pipeline.start_visit(scan.site, scan.time, "stream")
        pipeline.add_stretch(pp.Stretch(pp.read_cloud(scan.path, pipeline.settings)))
        assert pipeline.end_visit().correspondences
"""
READ = """
import sys, plant_perception as pp
with pp.Study(sys.argv[1]) as study:
    assert study.table("leaves") and study.table("growth")
"""

Maker = Callable[[Path, int], Path]


@dataclass(frozen=True)
class Bench:
    work: Path  # for what is kept
    out: Path  # for one job's results

    def python(self, *arguments: object) -> Cost:
        command = [sys.executable, *map(str, arguments)]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process,
            watching([process.pid]) as cost,
        ):
            messages = process.communicate()[1]
        if process.returncode:
            raise SystemExit(f"{' '.join(command)}\n{messages}")
        return cost

    def verb(self, *arguments: object) -> Cost:
        return self.python("-m", "plant_perception", *arguments)

    def process(self, make: Maker, size: int, out: Path | None = None) -> Cost:
        alone = ["--single-plant"] if make in (inputs.plant, inputs.scans) else []
        return self.verb("process", make(self.work, size), "--out", out or self.out, *alone)

    def study(self, make: Maker, size: int) -> Path:
        """Return a study of an input, which is made once in a run."""
        folder = self.out.with_name(f"{make.__name__}_{size}")
        if not folder.exists():
            self.process(make, size, folder)
        return folder

    def copy(self, make: Maker, size: int) -> Path:
        return shutil.copytree(self.study(make, size), self.out)

    def nodes(self, feed: Callable[[Rig], None], names: tuple[str, ...], **settings: object) -> Cost:
        """The drive sets the pace, so the nodes' time is that of the processor, from when they are ready."""
        self.out.mkdir(exist_ok=True)
        with Rig(self.out, settings) as rig:
            rig.start(*names)
            with watching([rig.processes[name].pid for name in names]) as idle:
                time.sleep(0.1)
            with watching([rig.processes[name].pid for name in names]) as cost:
                feed(rig)
                assert rig.finals(1)[0].plants
                rig.until(lambda: "has ended" in rig.log("phenotyper"))
            assert all(rig.figures(name)["dropped by overload"] == "0" for name in names)
            rig.stop(*names)
        cost.seconds = cost.cpu_seconds = cost.cpu_seconds - idle.cpu_seconds
        return cost

    def live_drive(self, metres: int) -> Cost:
        """The row is known from an earlier visit, so that its plants are tracked."""

        def feed(rig: Rig) -> None:
            from std_srvs.srv import Trigger

            rig.player.play(bag)
            time.sleep(0.5)
            rig.call(Trigger, "mapper/end_visit")

        bag, earlier = inputs.drive(self.work, metres), self.out.with_suffix(".csv")
        earlier.write_text(f"path,site,time\n{bag.resolve()},field,2026-01-01\n")
        self.verb("process", earlier, "--out", self.out / "study")
        return self.nodes(feed, ("mapper", "phenotyper"), topics=[f"/{name}/points" for name in inputs.MOUNTS])

    def live_plant(self, points: int) -> Cost:
        def feed(rig: Rig) -> None:
            from sensor_msgs.msg import PointCloud2
            from std_srvs.srv import Trigger

            publisher = rig.node.create_publisher(PointCloud2, "cloud", 1)
            rig.until(publisher.get_subscription_count)
            time.sleep(0.3)
            publisher.publish(serialise(cloud_message(header(0, "map"), cloud.points.astype("f4"))))
            rig.until(lambda: rig.heard["plants"])
            rig.call(Trigger, "phenotyper/end_visit")

        cloud = read_cloud(inputs.plant(self.work, points), Settings())
        return self.nodes(feed, ("phenotyper",), single_plant=True)


def jobs(bench: Bench) -> dict[str, tuple[tuple[int, ...], Callable[[int], Cost]]]:
    """Return each job's sizes and what runs it. A name ends in the unit of its sizes."""
    work, out, verb, study = bench.work, bench.out, bench.verb, bench.study
    plant, site, scans, season, drive = inputs.plant, inputs.site, inputs.scans, inputs.season, inputs.drive
    seedling, plants, sites = (500,), (500_000, 5_000_000), (5_000_000, 50_000_000)
    lists, seasons, rows = (100, 1000), (4, 40), (10, 100)
    return {
        "--help": ((1,), lambda _: verb("--help")),
        "process a seedling, points": (seedling, lambda n: bench.process(plant, n)),
        "process a plant, points": (plants, lambda n: bench.process(plant, n)),
        "process a site, points": (sites, lambda n: bench.process(site, n)),
        "process scans": (lists, lambda n: bench.process(scans, n)),
        "process a season, visits": (seasons, lambda n: bench.process(season, n)),
        "process a drive, m": (rows, lambda n: bench.process(drive, n)),
        "process again, scans": (lists, lambda n: bench.process(scans, n, bench.copy(scans, n))),
        "export, scans": (lists, lambda n: verb("export", study(scans, n), "--out", out, "--brapi")),
        "export, visits": (seasons, lambda n: verb("export", study(season, n), "--out", out, "--brapi")),
        "report, scans": (lists, lambda n: verb("report", study(scans, n), "--out", out)),
        "report, visits": (seasons, lambda n: verb("report", study(season, n), "--out", out)),
        "correct, visits": (
            seasons,
            lambda n: verb("correct", "swap", bench.copy(season, n), 1, 2, "--from-visit", 3),
        ),
        "evaluate, scans": (lists, lambda n: verb("evaluate", study(scans, n), "--labels", scans(work, n))),
        "evaluate a site, points": (sites, lambda n: verb("evaluate", study(site, n), "--labels", site(work, n))),
        "realism features, scans": (lists, lambda n: verb("realism", "features", study(scans, n), "--out", out / "a")),
        "simulate plants": ((3, 30), lambda n: verb("simulate", "plants", "--plants", n, "--out", out)),
        "simulate field, plants": (
            (3, 30),
            lambda n: verb("simulate", "field", "--plants", n, "--days", 20, "--out", out),
        ),
        "simulate leaves": ((30, 300), lambda n: verb("simulate", "leaves", "--count", n, "--out", out)),
        "adapt for 30 s, scans": (lists, lambda n: verb("adapt", study(scans, n), "--minutes", 0.5, "--out", out)),
        "train segmenter, steps": (
            (4, 40),
            lambda n: verb("train", "segmenter", *scans(work, 100).parent.glob("?.ply"), "--steps", n, "--out", out),
        ),
        "demo": ((1,), lambda _: verb("demo", "--out", out)),
        "Python: measure a seedling, points": (seedling, lambda n: bench.python("-c", MEASURE, plant(work, n))),
        "Python: measure a plant, points": (plants, lambda n: bench.python("-c", MEASURE, plant(work, n))),
        "Python: measure a site, points": (sites, lambda n: bench.python("-c", MEASURE, site(work, n))),
        "Python: stream a season, visits": (seasons, lambda n: bench.python("-c", STREAM, season(work, n), out)),
        "Python: read tables, scans": (lists, lambda n: bench.python("-c", READ, study(scans, n))),
        "nodes: a seedling, points": (seedling, bench.live_plant),
        "nodes: a plant, points": (plants, bench.live_plant),
        "nodes: a second drive, m": (rows, bench.live_drive),
    }


def split(cost: Cost) -> str:
    if cost.stages.total() < FEWEST_SAMPLES:
        return ""
    shares = [(name, count / cost.stages.total()) for name, count in cost.stages.most_common()]
    return ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= SHOWN_SHARE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "plant-speed")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    worst = 0.0
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        bench = Bench(given.work, Path(scratch, "out"))
        chosen = {name: job for name, job in jobs(bench).items() if any(word in name for word in given.words or [""])}
        if not chosen:
            parser.error(f"no job has such a word in its name. The jobs are: {'; '.join(jobs(bench))}")
        for make, size in ((inputs.season, 4), (inputs.drive, 10)):  # these compile
            bench.study(make, size)
        print("| job | size | s | MB | growth of time; memory | split at the larger size |\n" + "| --- " * 6 + "|")
        for name, (sizes, run) in chosen.items():
            costs = []
            for size in sizes:
                costs.append(run(size))
                shutil.rmtree(bench.out, ignore_errors=True)
            growths = [costs[-1].seconds / costs[0].seconds, costs[-1].megabytes / costs[0].megabytes]
            cells = (
                "; ".join(f"{size:,}" for size in sizes if size > 1),
                "; ".join(f"{cost.seconds:.{1 if cost.seconds > 1 else 2}f}" for cost in costs),
                "; ".join(f"{cost.megabytes:,.0f}" for cost in costs),
                "; ".join(f"{growth:.1f}" for growth in growths if len(sizes) > 1),
            )
            print(f"| {name} | {' | '.join(cells)} | {split(costs[-1])} |", flush=True)
            worst = max(worst, *growths) if len(sizes) > 1 else worst
    if worst:
        print(f"\nAt ten times the size, the most that a figure grew is {worst:.1f} times.")
    sys.exit(worst > MOST_GROWTH)


if __name__ == "__main__":
    main()
