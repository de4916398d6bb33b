"""What the pipeline hands back after a stretch or a visit."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from plant_perception.analysis.coverage import blind_to, is_partial
from plant_perception.model import Correspondence, Identity, Sighting
from plant_perception.store.points import LabelledPoints, labelled_points
from plant_perception.store.records import plant_positions
from plant_perception.store.sightings import last_sighting, read_identities, read_sighting
from plant_perception.store.visits import Visit, visits_of_site
from plant_perception.tracking.events import correspondences


@dataclass(frozen=True)
class Result:
    """The plants of one stretch, provisionally, or those of a whole visit, finally.

    Its parts are read from the study when first used, so use them before the pipeline's next call.
    """

    visit: Visit
    final: bool
    aligned: bool
    warnings: tuple[str, ...]
    sequence: int | None  # of the stretch; None for the whole visit
    _identities: Mapping[int, Identity] = field(repr=False)
    _connection: sqlite3.Connection = field(repr=False)

    @property
    def revision(self) -> int:
        return self.visit.revision

    @property
    def number(self) -> int:
        """The visit's place in its site, from 1."""
        return len(self._earlier) + 1

    @cached_property
    def sightings(self) -> tuple[Sighting, ...]:
        return tuple(read_sighting(self._connection, row, self.visit.time) for row in self._identities)

    @cached_property
    def previous(self) -> dict[int, Sighting]:
        """The last earlier sighting of each of these plants, by plant_id."""
        ids = [identity.plant.id for identity in self._identities.values()]
        return {
            plant_id: last for plant_id in ids if (last := last_sighting(self._connection, self._earlier, plant_id))
        }

    @cached_property
    def correspondences(self) -> tuple[Correspondence, ...]:
        """What became of plants and organs on this visit. Only a final result tells of plants that were not seen."""
        chain = {number: visit for number, visit in enumerate(self._earlier, 1) if visit.chain == self.visit.chain}
        tracks: dict[int, dict[int, Identity]] = defaultdict(dict)
        wanted = [None] if self.final else [identity.plant.id for identity in self._identities.values()]
        for number, visit in chain.items():
            for plant_id in wanted:
                for identity in read_identities(self._connection, visit, plant_id).values():
                    tracks[identity.plant.id][number] = identity
        for identity in self._identities.values():
            tracks[identity.plant.id][self.number] = identity
        chain[self.number] = self.visit
        positions = plant_positions(self._connection, self.visit.site) if any(map(is_partial, chain.values())) else {}
        blind = {
            number: blind_to(visit, {plant_id for plant_id in tracks if number in tracks[plant_id]}, positions)
            for number, visit in chain.items()
        }
        events = (
            correspondences(plant_id, track, [number for number in chain if plant_id not in blind[number]])
            for plant_id, track in sorted(tracks.items())
        )
        return tuple(event for track in events for event in track if event.to_visit == self.number)

    def labelled(self) -> Iterator[LabelledPoints]:
        """Yield the labelled points in pieces."""
        if self.final or self.sequence is not None:
            yield from labelled_points(self._connection, self.visit, self.sequence)

    @cached_property
    def _earlier(self) -> list[Visit]:
        return [
            visit for visit in visits_of_site(self._connection, self.visit.site) if visit.moment < self.visit.moment
        ]
