"""Following a mended input: a visit gets another time, a site another name, or a visit makes way for another."""

import sqlite3
from datetime import datetime

from plant_perception.store import inputs
from plant_perception.store.sightings import plant_rows
from plant_perception.store.visits import (
    ENDED,
    Visit,
    moment_of,
    revise_visit,
    select_visits,
    visit_key,
    visits_of_site,
)
from plant_perception.study.exchanges import follow_redating


def redate(connection: sqlite3.Connection, visit: Visit, time: datetime) -> Visit:
    """Give a visit another time. Its ids and corrections stay."""
    moment = _free_moment(connection, visit, moment_of(time), 1)
    key = visit_key(visit.site, time, visit.fingerprint)
    follow_redating(connection, visit, moment)
    return revise_visit(connection, visit, moment=moment, dated=True, key=key)


def rename_site(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Give a site a name that is not in use. Its ids, corrections and settings stay."""
    inputs.rename_site(connection, old, new)
    for visit in select_visits(connection, ENDED, site=new):
        revise_visit(connection, visit, key=visit_key(new, visit.time if visit.dated else None, visit.fingerprint))


def stands_alone(connection: sqlite3.Connection, visit: Visit) -> bool:
    """Tell whether a visit shares no plant with the site's others, as where its time was far off."""
    own, others = plant_rows(connection, visit), [v for v in visits_of_site(connection, visit.site) if v.id != visit.id]
    return bool(others) and all(own.keys().isdisjoint(plant_rows(connection, other)) for other in others)


def set_aside(connection: sqlite3.Connection, visit: Visit, successor: str) -> str:
    """Remove a visit by a correction that can be undone, and return what to tell the user."""
    name = f"{visit.source} ({visit.site}, {visit.stamp or 'undated'})"
    number = inputs.record_removal(connection, visit, f"replaced {name} by {successor}")
    inputs.note_origin(connection, visit, set_aside_by=number)
    shares_moment = len(select_visits(connection, ENDED, site=visit.site, moment=visit.moment)) > 1
    moment = _free_moment(connection, visit, visit.moment, -1) if shares_moment else visit.moment
    follow_redating(connection, visit, moment)
    revise_visit(connection, visit, state="removed", moment=moment)
    return f"it takes the place of the visit of {name}; `correct undo` of correction {number} brings that back"


def bring_back(connection: sqlite3.Connection, visit: Visit) -> bool:
    """Restore a visit that was set aside, but not one that the user removed."""
    if restored := inputs.undo_removal(connection, visit):
        revise_visit(connection, visit, state="final")
    return restored


def _free_moment(connection: sqlite3.Connection, visit: Visit, moment: int, step: int) -> int:
    while any(other.id != visit.id for other in select_visits(connection, ENDED, site=visit.site, moment=moment)):
        moment += step
    return moment
