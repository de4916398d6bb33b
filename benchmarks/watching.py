"""Time, peak memory and the split by stage of running processes, seen from outside."""

import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

RATE = 50  # stack samples a second
# A sample goes to the first of these stages that is on its stack.
STAGES = {
    "start-up": r"importlib\._bootstrap|numba/core/|warm_up|rehearse",
    "simulating": r"synthesis/",
    "training": r"learning/(adapting|leaves|segmenter)",
    "messages": r"publishing/",
    "tracking": r"tracking/",
    "segmenting": r"segmentation/",
    "traits": r"traits/",
    "realism": r"realism/",
    "skeletons": r"skeleton/",
    "reading": r"io/(bag|clouds|messages|pointcloud2)",
    "mapping": r"mapping/",
    "study": r"(?:study|store|analysis|exports)/",
    "scoring": r"evaluation/",
    "other": "",
}


@dataclass
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    megabytes: float = 0.0  # the most that the processes held together; what they share counts in each
    stages: Counter[str] = field(default_factory=Counter)  # samples


@contextmanager
def watching(pids: Sequence[int]) -> Iterator[Cost]:
    """Watch processes and their children until the block ends, and then fill in what they cost."""
    cost, ended, began = Cost(), threading.Event(), time.perf_counter()
    poller = threading.Thread(target=_poll, args=([psutil.Process(pid) for pid in pids], cost, ended))
    poller.start()
    with tempfile.TemporaryDirectory() as folder:
        spies = [_spy(pid, Path(folder, str(pid))) for pid in pids]
        try:
            yield cost
        finally:
            cost.seconds = time.perf_counter() - began
            ended.set()
            poller.join()
            for spy in spies:
                spy.send_signal(signal.SIGINT)
                spy.wait()
        samples = "".join(path.read_text(errors="replace") for path in Path(folder).iterdir())  # a few are garbled
        samples = re.sub(r'(?s)process \d+:".*?"(;|(?= \d+\n))', "", samples)  # a command's words name no stage
        for stack, count in re.findall(r"(?m)^(.*) (\d+)$", samples):
            cost.stages[next(name for name, mark in STAGES.items() if re.search(mark, stack))] += int(count)


def _spy(pid: int, out: Path) -> subprocess.Popen:
    options = ["--pid", pid, "--subprocesses", "--nonblocking", "--rate", RATE, "--format", "raw", "--output", out]
    command = [Path(sys.executable).with_name("py-spy"), "record", *options]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _poll(roots: Sequence[psutil.Process], cost: Cost, ended: threading.Event) -> None:
    cpu_seconds: dict[int, float] = {}
    while not ended.wait(1 / RATE):
        with suppress(psutil.Error):  # one of them has just ended
            family = [member for root in roots for member in (root, *root.children(recursive=True))]
            cost.megabytes = max(cost.megabytes, sum(member.memory_info().rss for member in family) / 1e6)
            cpu_seconds |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
    cost.cpu_seconds = sum(cpu_seconds.values())
