"""Which visit a piece of truth belongs to."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from plant_perception.errors import InputError
from plant_perception.store.visits import Visit

SAME_DAY = timedelta(hours=12)


def visit_at(visits: Sequence[Visit], time: datetime, where: str) -> Visit:
    """Return the nearest of one site's visits that is on that day, or within half a day."""
    near = [one for one in visits if one.dated and (one.time.date() == time.date() or abs(one.time - time) <= SAME_DAY)]
    if not near:
        days = ", ".join(dict.fromkeys(visit.stamp[:10] or "undated" for visit in visits))
        raise InputError(f"{where}: the site has no visit on {time:%Y-%m-%d}. Its visits are on {days}.")
    return min(near, key=lambda visit: (visit.time.date() != time.date(), abs(visit.time - time)))
