"""When a live visit starts and ends."""

import time
from dataclasses import dataclass, field

from plant_perception.io.messages import SECOND
from plant_perception.mapping.poses import CLOCK_JUMP


@dataclass
class VisitGate:
    """Silence is timed by the steady clock, because simulated time stops when a bag ends."""

    site: str
    silence: float  # s
    held: bool = False  # after an end by service, lest the way back to the shed become a visit
    stamps: dict[str, int] = field(default_factory=dict)  # the latest of each topic in the open visit
    heard: float = field(default_factory=time.monotonic)

    @property
    def silent(self) -> bool:
        return time.monotonic() > self.heard + self.silence

    def breaks(self, topic: str, stamp: int) -> bool:
        """Tell whether the clock has jumped back, or forward by more than the silence, as from one bag to the next."""
        return not self.follows(self.stamps.get(topic, stamp), stamp)

    def follows(self, earlier: int, stamp: int) -> bool:
        return -CLOCK_JUMP <= stamp - earlier <= max(self.silence * SECOND, CLOCK_JUMP)

    def hear(self) -> None:
        self.heard = time.monotonic()
