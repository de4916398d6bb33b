"""Visits and their times, as messages give them."""

from datetime import datetime
from typing import Any

from plant_perception.io.messages import OWN, message, time_message
from plant_perception.store.visits import EPOCH, MICROSECOND, moment_of


def stamp_at(time: datetime) -> int:
    return moment_of(time) * 1000


def time_at(stamp: int) -> datetime:
    return EPOCH + stamp // 1000 * MICROSECOND


def visit_message(key: str, site: str, time: datetime, number: int = 0) -> Any:
    return message(OWN + "Visit", id=key, site=site, time=time_message(stamp_at(time)), number=number)
