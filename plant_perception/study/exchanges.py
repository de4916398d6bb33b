"""The one move behind joining, splitting and swapping: two ids change places over some spans of time.

Doing it twice undoes it, and that holds for the visits that were added in between as well.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from pydantic import TypeAdapter

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.model import NEW, Identity, Link
from plant_perception.store.corrections import Correction, amend_correction, change_of, read_corrections
from plant_perception.store.damage import MEND
from plant_perception.store.gc_pause import without_collector
from plant_perception.store.register import Register
from plant_perception.store.sightings import Seen, read_sighting, sightings_of, store_identities
from plant_perception.store.visits import Visit, revise_visit, stored_settings, visits_of_site
from plant_perception.tracking.visit import HISTORY_DEPTH, track_organs

FOREVER = 2**62  # in place of a moment, for a span without a start or an end
ORGANS = {"leaf": "leaves", "branch": "branches"}

Span = tuple[int, int]  # from one moment until before another


@dataclass(frozen=True)
class Renaming:
    """An organ's id in the plant that it left and in the one that it joined, and its confidence before that."""

    kind: str
    plant_id: int  # that it left
    old: int
    new: int
    moment: int
    confidence: float


@dataclass(frozen=True)
class Exchange:
    plant_id: int | None  # the plant of two leaves; None where the ids are those of plants
    ids: tuple[int, int]
    spans: Sequence[Span]
    renamings: list[Renaming] = field(default_factory=list)  # filled in when plants change places
    # By its new moment, the span that held each visit whose time was mended since.
    redated: dict[int, int | None] = field(default_factory=dict)

    def other(self, one: int) -> int:
        return sum(self.ids) - one if one in self.ids else one

    def span_of(self, visit: Visit) -> int | None:
        if visit.moment in self.redated:
            return self.redated[visit.moment]
        return next((index for index, (start, end) in enumerate(self.spans) if start <= visit.moment < end), None)

    def meets(self, other: "Exchange") -> bool:
        """Say whether the order of the two matters."""
        if self.plant_id and other.plant_id:
            return self.plant_id == other.plant_id and bool(set(self.ids) & set(other.ids))
        plants, other_plants = ({one.plant_id} if one.plant_id else set(one.ids) for one in (self, other))
        return bool(plants & other_plants)

    def inverse(self) -> "Exchange":
        back = [replace(one, plant_id=self.other(one.plant_id), old=one.new, new=one.old) for one in self.renamings]
        return replace(self, renamings=back)


def exchange_of(connection: sqlite3.Connection, correction: Correction) -> Exchange | None:
    return TypeAdapter(Exchange | None).validate_python(change_of(connection, correction).get("exchange"))


def follow_redating(connection: sqlite3.Connection, visit: Visit, moment: int) -> None:
    """Keep a visit in or out of each exchange when it gets another moment, so that `undo` changes what was changed."""
    for correction in read_corrections(connection):
        if correction.site == visit.site and not correction.undone and (old := exchange_of(connection, correction)):
            renamings = [replace(one, moment=moment) if one.moment == visit.moment else one for one in old.renamings]
            new = replace(old, renamings=renamings, redated=old.redated | {moment: old.span_of(visit)})
            amend_correction(connection, correction, change=json.dumps({"exchange": asdict(new)}))


@without_collector()
def apply(connection: sqlite3.Connection, site: str, exchange: Exchange) -> list[tuple[int, int]]:
    """Exchange the ids. Return the plant row and leaf number of each place where a link is now the user's."""
    for visit in visits_of_site(connection, site):
        if visit.damaged and exchange.span_of(visit) is not None:
            raise InputError(f"{visit.name}, is damaged in the study, so its ids can't be changed. {MEND}.")
    moved = (_exchange_leaves if exchange.plant_id else _exchange_plants)(connection, site, exchange)
    firsts: dict[tuple, tuple[int, int]] = {}
    for visit, row, identity in moved:
        store_identities(connection, visit, {row: identity})
        revise_visit(connection, visit)
        links = enumerate(identity.leaves, 1) if exchange.plant_id else [(0, identity.plant)]
        for number, link in links:
            if link.id in exchange.ids and visit.state == "final":
                firsts.setdefault((exchange.span_of(visit), link.id), (row, number))
    return list(firsts.values())


def _exchange_leaves(connection: sqlite3.Connection, site: str, exchange: Exchange) -> list[Seen]:
    moved = []
    for visit, row, identity in sightings_of(connection, site, exchange.plant_id or 0):
        if exchange.span_of(visit) is not None:
            leaves = tuple(replace(link, id=exchange.other(link.id)) for link in identity.leaves)
            moved.append((visit, row, replace(identity, leaves=leaves)))
    return moved


def _exchange_plants(connection: sqlite3.Connection, site: str, exchange: Exchange) -> list[Seen]:
    """Leaf ids mean something only within a plant, so the organs are matched to those of the plant that they join."""
    seen = {plant_id: list(sightings_of(connection, site, plant_id)) for plant_id in exchange.ids}
    register, moved = Register(connection, site), []
    for plant_id in exchange.ids:
        home = [one for one in seen[exchange.other(plant_id)] if exchange.span_of(one[0]) is None]
        home = [one for one in home if not one[0].successor]
        for visit, row, identity in seen[plant_id]:
            if exchange.span_of(visit) is not None:
                matched = _match_organs(connection, home, (visit, row, identity))
                organs = {
                    name: _rename(exchange, register, kind, visit, identity, getattr(matched, name, None))
                    for kind, name in ORGANS.items()
                }
                plant = replace(identity.plant, id=exchange.other(plant_id))
                moved.append((visit, row, replace(identity, plant=plant, **organs)))  # type: ignore[arg-type]
                home += [] if visit.successor else moved[-1:]
    register.save()
    return moved


def _match_organs(connection: sqlite3.Connection, home: Sequence[Seen], seen: Seen) -> Identity | None:
    visit, row, _ = seen
    nearest = sorted(home, key=lambda one: abs(one[0].moment - visit.moment))[:HISTORY_DEPTH]
    if not nearest:
        return None
    past = [
        replace(read_sighting(connection, other_row, other.time), identity=identity)
        for other, other_row, identity in sorted(nearest, key=lambda one: one[0].moment)
    ]
    stored = stored_settings(connection, visit)
    settings = Settings.model_validate({name: stored[name] for name in Settings.model_fields if name in stored})
    return track_organs(past, read_sighting(connection, row, visit.time).plant, visit.time, settings)


def _rename(
    exchange: Exchange, register: Register, kind: str, visit: Visit, identity: Identity, matched: Sequence[Link] | None
) -> tuple[Link, ...]:
    """Give each organ the id that it got on an earlier visit of the exchange, or the matched one, or a fresh one."""
    plant_id, links = identity.plant.id, []
    known = {one.old: one for one in exchange.renamings if (one.kind, one.plant_id) == (kind, plant_id)}
    taken = {NEW} | {one.new for one in known.values()}
    for index, link in enumerate(getattr(identity, ORGANS[kind])):
        if renaming := known.get(link.id):
            links.append(
                Link(renaming.new, renaming.confidence if renaming.moment == visit.moment else link.confidence)
            )
            continue
        match = matched[index] if matched else Link(NEW, 1.0)
        links.append(
            match if match.id not in taken else replace(match, id=register.fresh(kind, exchange.other(plant_id)))
        )
        exchange.renamings.append(Renaming(kind, plant_id, link.id, int(links[-1].id), visit.moment, link.confidence))
    return tuple(links)
