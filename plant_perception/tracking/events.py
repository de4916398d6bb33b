"""What became of a plant and its organs from visit to visit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from plant_perception.model import Correspondence, Identity, Link

LOST_AFTER = 2  # visits without it, and none with it since
SHED, OVERLOOKED = 0.05, 0.1  # the assumed chances, on one visit, that a thing is gone or that it is there but missed


def correspondences(plant_id: int, identities: Mapping[int, Identity], visits: Sequence[int]) -> list[Correspondence]:
    """List one plant's events, given its identities by visit number and the numbers of all the site's visits.

    Organs have events only on visits that saw their plant. What was lost becomes unseen if a later visit finds it.
    """
    plant = {visit: identity.plant for visit, identity in identities.items()}
    rows = list(_events(plant_id, "plant", plant_id, plant, sorted({*visits, *identities})))
    kinds: tuple[Literal["leaf", "branch"], ...] = ("leaf", "branch")
    for kind in kinds:
        organs: dict[int, dict[int, Link]] = {}
        for visit, identity in identities.items():
            for link in identity.leaves if kind == "leaf" else identity.branches:
                organs.setdefault(link.id, {})[visit] = link
        for organ_id, links in sorted(organs.items()):
            rows += _events(plant_id, kind, organ_id, links, sorted(identities))
    return sorted(rows, key=lambda row: row.to_visit)


def _events(
    plant_id: int, kind: Literal["plant", "leaf", "branch"], organ_id: int, links: dict[int, Link], visits: list[int]
) -> Iterator[Correspondence]:
    last, final = None, max(links, default=0)
    for index, visit in enumerate(visits):
        if visit in links:
            event: Literal["new", "matched"] = "new" if last is None else "matched"
            yield Correspondence(plant_id, kind, organ_id, last, visit, event, links[visit].confidence)
            last = visit
        elif last is not None:
            gone = SHED / (SHED + (1 - SHED) * OVERLOOKED ** (len(visits) - index)) if visit > final else 0.0
            if visit > final and len(visits) - index >= LOST_AFTER:
                yield Correspondence(plant_id, kind, organ_id, last, visit, "lost", gone)
                return
            yield Correspondence(plant_id, kind, organ_id, last, visit, "unseen", 1 - gone)
