"""The user's corrections to a study. Each can be listed and undone; none changes an observation."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from plant_perception.errors import InputError
from plant_perception.exports.clouds import adopt_clouds
from plant_perception.exports.exporting import outdated_on_failure, refuse_to_overwrite, update_results
from plant_perception.io.outputs import Outputs
from plant_perception.io.writing import StorageError
from plant_perception.store import corrections as stored
from plant_perception.store import database
from plant_perception.store.corrections import Correction
from plant_perception.store.register import SITE, Register
from plant_perception.store.sightings import sightings_of
from plant_perception.store.visits import (
    ENDED,
    Visit,
    damage_reports,
    numbered,
    revise_visit,
    select_visits,
    visits_of_site,
)
from plant_perception.study import exchanges
from plant_perception.study.exchanges import FOREVER, Exchange, Span
from plant_perception.study.reader import choose_site

Target = int | tuple[int, int]  # a plant_id, or a plant_id and a leaf_id


def list_corrections(folder: str | Path) -> list[Correction]:
    with database.reading(Path(folder), check=False) as connection:
        return stored.read_corrections(connection)


class Corrector:
    """Corrects a study as its one writer, and brings its tables and clouds up to date at the end of the `with`.

    Visits are given by their numbers. `site` may be left out where the study has only one.
    """

    def __init__(self, folder: str | Path, site: str | None = None) -> None:
        self._folder, self._named_site, self._changed = Path(folder), site, False
        database.require(self._folder)
        refuse_to_overwrite(self._folder)
        with ExitStack() as stack:
            self._connection = stack.enter_context(database.writing(self._folder))
            adopt_clouds(self._connection, self._folder)
            self.warnings = damage_reports(self._connection)
            self._resources = stack.pop_all()

    def __enter__(self) -> "Corrector":
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            if self._changed:
                with outdated_on_failure("The corrections are stored"), Outputs(self._folder) as outputs:
                    update_results(self._connection, outputs)
                self.warnings += outputs.warnings

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Store the corrections made inside only if the tables and clouds can be written too."""
        outputs, is_stored, changed_before = Outputs(self._folder), False, self._changed
        try:
            with outputs:
                with database.transaction(self._connection, self._folder):
                    yield
                    update_results(self._connection, outputs)
                    outputs.prepare()
                is_stored = True
        except StorageError as error:
            if not is_stored:
                raise StorageError(f"{error} Nothing was corrected.") from error
            outputs.warnings.append(f"{error} The correction is stored; run `export` to have it in all files.")
        finally:
            self._changed = changed_before
        self.warnings += outputs.warnings

    def join(self, kept: Target, other: Target) -> Correction:
        """Make two plants, or two leaves of a plant, one. It takes the id of the first."""
        plant_id, ids = _pair(kept, other)
        with self._change():
            seen = sorted((visit.moment, which) for which in (0, 1) for visit, *_ in self._find((kept, other)[which]))
            moments = [moment for moment, _ in seen]
            both = [number for number, visit in enumerate(self._visits, 1) if moments.count(visit.moment) > 1]
            if both:
                raise InputError(
                    f"{_name(kept)} and {_name(other)} are both on visit {both[0]}, so they can't be one. "
                    "Split or swap them there first, or exclude the false one."
                )
            runs = [(next(run)[0], which) for which, run in groupby(seen, key=lambda entry: entry[1])]
            edges = [-FOREVER, *(start for start, _ in runs[1:]), FOREVER]
            spans = [(edges[index], edges[index + 1]) for index, (_, which) in enumerate(runs) if which]
            return self._exchange(f"joined {_name(other)} to {_name(kept)}", Exchange(plant_id, ids, spans))

    def split(self, target: Target, from_visit: int) -> Correction:
        """Give a plant or leaf a fresh id from that visit on."""
        with self._change():
            span, moments = self._span(from_visit, None), [visit.moment for visit, *_ in self._find(target)]
            if not moments[0] < span[0] <= moments[-1]:
                raise InputError(
                    f"{_name(target)} is not seen both before visit {from_visit} and from it on. Name another visit."
                )
            register = Register(self._connection, self._site)
            fresh: Target = (
                (target[0], register.fresh("leaf", target[0]))
                if isinstance(target, tuple)
                else register.fresh("plant", SITE)
            )
            register.save()
            description = f"split {_name(fresh)} off {_name(target)} from visit {self._label(from_visit)}"
            return self._exchange(description, Exchange(*_pair(target, fresh), [span]))

    def swap(self, one: Target, other: Target, from_visit: int, to_visit: int | None = None) -> Correction:
        """Let two plants, or two leaves of a plant, change ids from that visit on, or up to and with `to_visit`."""
        plant_id, ids = _pair(one, other)
        with self._change():
            span = self._span(from_visit, to_visit)
            if not any(span[0] <= visit.moment < span[1] for visit, *_ in self._find(one) + self._find(other)):
                raise InputError(f"neither {_name(one)} nor {_name(other)} is seen on those visits. Name others.")
            until = f" to visit {self._label(to_visit)}" if to_visit else " on"
            description = f"swapped {_name(one)} and {_name(other)} from visit {self._label(from_visit)}{until}"
            return self._exchange(description, Exchange(plant_id, ids, [span]))

    def exclude(self, leaf: tuple[int, int], visit: int | None = None) -> Correction:
        """Leave a leaf out of all results: on one visit, or on all that there are and will be."""
        with self._change():
            start, end = (-FOREVER, FOREVER) if visit is None else self._span(visit, visit)
            places = [
                (row, number) for seen, row, number in self._find(leaf, earlier=True) if start <= seen.moment < end
            ]
            if not any(start <= seen.moment < end for seen, *_ in self._find(leaf)):
                raise InputError(f"{_name(leaf)} is not on visit {visit}. See leaves.csv for the visits that it is on.")
            correction = self._record(
                f"excluded {_name(leaf)}" + (f" on visit {self._label(visit)}" if visit else ""), {}
            )
            self._mark(places, correction, "excluded_once" if visit else "excluded")
            return correction

    def remove_visit(self, number: int) -> Correction:
        """Leave a visit out of all results and of later tracking. Later visits move up by one; ids stay."""
        with self._change():
            visit = self._visit(number)
            correction = self._record(f"removed visit {self._label(number)}, {visit.source}", {"visit": visit.id})
            revise_visit(self._connection, visit, state="removed")
            return correction

    def undo(self, number: int | None = None) -> Correction:
        """Take back a correction, by default the last."""
        with self._change():
            standing = {one.number: one for one in stored.read_corrections(self._connection) if not one.undone}
            number = max(standing, default=0) if number is None else number
            if number not in standing:
                raise InputError(f"there is no correction {f'{number} ' if number else ''}to undo. See `correct list`.")
            correction = standing[number]
            if exchange := exchanges.exchange_of(self._connection, correction):
                for later in reversed(standing.values()):
                    follows = later.number > number and later.site == correction.site
                    if follows and (rival := exchanges.exchange_of(self._connection, later)) and exchange.meets(rival):
                        raise InputError(
                            f"correction {later.number} builds on the ids of correction {number}. Undo it first."
                        )
                exchanges.apply(self._connection, correction.site, exchange.inverse())
            removed = stored.change_of(self._connection, correction).get("visit")
            for visit in select_visits(self._connection, ENDED, id=removed):
                revise_visit(self._connection, visit, state="final")
            stored.withdraw(self._connection, correction)
            return replace(correction, undone=True, waiting=False)

    @contextmanager
    def _change(self) -> Iterator[None]:
        with database.transaction(self._connection, self._folder):
            yield
        self._changed = True

    @property
    def _site(self) -> str:
        return choose_site(select_visits(self._connection), self._named_site)

    @property
    def _visits(self) -> list[Visit]:
        return visits_of_site(self._connection, self._site)

    def _visit(self, number: int) -> Visit:
        return numbered(self._visits, number)

    def _label(self, number: int) -> str:
        """Numbers shift when visits come and go, so a description gives the date too."""
        stamp = self._visit(number).stamp
        return f"{number} ({stamp[:10]})" if stamp else str(number)

    def _span(self, first: int, last: int | None) -> Span:
        return self._visit(first).moment, FOREVER if last is None else self._visit(last).moment + 1

    def _find(self, target: Target, earlier: bool = False) -> list[tuple[Visit, int, int]]:
        """Return the visit, the plant's row and the leaf's number (0 for a plant) wherever the target is seen.

        `earlier` adds the measurements that were replaced.
        """
        plant_id, leaf_id = target if isinstance(target, tuple) else (target, None)
        found = [
            (visit, row, number)
            for visit, row, identity in sightings_of(self._connection, self._site, plant_id)
            for number, link_id in enumerate((None, *(link.id for link in identity.leaves)))
            if link_id == leaf_id
        ]
        if not (present := [one for one in found if not one[0].successor]):
            raise InputError(f"site {self._site} has no {_name(target)}. The ids are in plants.csv and leaves.csv.")
        if exclusion := stored.exclusions(self._connection, present[-1][1])[present[-1][2]]:
            raise InputError(f"{_name(target)} is excluded by correction {exclusion[0]}. Undo that first.")
        return found if earlier else present

    def _exchange(self, description: str, exchange: Exchange) -> Correction:
        places = exchanges.apply(self._connection, self._site, exchange)
        correction = self._record(description, {"exchange": asdict(exchange)})
        self._mark(places, correction, "corrected")
        return correction

    def _record(self, description: str, change: dict[str, Any]) -> Correction:
        return stored.store_correction(self._connection, self._site, description, change)

    def _mark(self, organs: Sequence[stored.Organ], correction: Correction, kind: str) -> None:
        stored.store_marks(self._connection, organs, correction.number, kind)
        stored.revise_marked(self._connection, correction.number)


def _pair(one: Target, other: Target) -> tuple[int | None, tuple[int, int]]:
    """Return the plant of two leaves, or None for two plants, and the two ids."""
    if one != other and isinstance(one, int) and isinstance(other, int):
        return None, (one, other)
    if one != other and isinstance(one, tuple) and isinstance(other, tuple) and one[0] == other[0]:
        return one[0], (one[1], other[1])
    raise InputError(f"{_name(one)} and {_name(other)} are no pair. Name two plants, or two leaves of one plant.")


def _name(target: Target) -> str:
    return f"leaf {target[0]}:{target[1]}" if isinstance(target, tuple) else f"plant {target}"
