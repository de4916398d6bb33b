"""A suite's bags, replayed to both nodes with no setting at their recorded rate, against the offline command."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from field_bags import field_bags

from plant_perception import Study, process
from plant_perception.io.bag import Bag
from plant_perception.io.messages import CLOUD, IMAGE, OWN, deserialise, stamp_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "test" / "nodes"))
from rig import Rig


def lengths(folder):
    with Study(folder) as study:
        return {
            (row["visit"], row["plant_id"], row["leaf_id"]): row["length_m"] or np.nan for row in study.table("leaves")
        }


def frames_in(path):
    with Bag(path) as bag:
        return sum(1 for _ in bag.records([name for name, kind in bag.topics.items() if kind in (CLOUD, IMAGE)]))


def main(bags, folder):
    sent = sum(map(frames_in, bags))
    with Rig(folder) as rig:
        from std_srvs.srv import Trigger

        from plant_perception import msg, srv

        rig.listen(msg.Stretch, "stretches", raw=True)
        rig.start("mapper", "phenotyper")
        for count, bag in enumerate(bags, 1):
            rig.call(srv.StartVisit, "mapper/start_visit")
            rig.player.play(bag)
            time.sleep(0.5)
            rig.call(Trigger, "mapper/end_visit")
            rig.finals(count)
        time.sleep(2)
        fused = rig.figures("mapper")["frames fused"]
        rig.stop("mapper", "phenotyper")
    print(f"frames: {sent} sent, {fused} fused")

    stretches = [deserialise(raw, OWN + "Stretch") for raw in rig.heard["stretches"]]
    ends = {each.visit.id: stamp_of(each.header.stamp) for each in stretches if each.last}
    cut = [(each, at) for each, at in zip(stretches, rig.moments["stretches"], strict=True) if not each.last]
    heard = [at for each, at in zip(rig.heard["plants"], rig.moments["plants"], strict=True) if not each.final]
    delays = [
        done - at
        for (each, at), done in zip(cut, heard, strict=True)
        if stamp_of(each.header.stamp) < ends[each.visit.id]
    ]
    print(f"from a stretch to its plants: {np.round(delays, 2)} s")

    live = lengths(rig.study)
    for name, runs in (("a run for each bag", [[bag] for bag in bags]), ("one run", [bags])):
        for run in runs:
            process(run, folder / name)
        offline = lengths(folder / name)
        gap = np.nanmax([abs(live[key] / offline[key] - 1) for key in live.keys() & offline.keys()])
        print(f"{name}: {len(offline)} leaves, {len(live.keys() ^ offline.keys())} other ids, lengths within {gap:.2%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(field_bags(__doc__), Path(scratch))
