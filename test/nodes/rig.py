"""Both nodes as processes on real DDS, started as perception.launch.xml says. The benchmarks use it too."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import yaml

import plant_perception

CHECKOUT = Path(__file__).resolve().parents[2]
INSTALL = CHECKOUT / "build" / Path(sys.prefix).name.replace(".", "") / "install"
SHARE = INSTALL / "plant_perception" / "share" / "plant_perception"
DDS_PROFILE = CHECKOUT / "config" / "fastdds.xml"
PATIENCE = 240  # s; the first run compiles


@cache
def build():
    """Build with colcon, make the generated messages importable here, and return the environment for the nodes."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    domain = str(20 + os.getpid() % 80)
    os.environ.update(
        PATH=path, ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=domain, ROS_PYTHON_CHECK_FIELDS="1"
    )
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(DDS_PROFILE)
    os.environ["ROS_LOG_DIR"] = str(INSTALL.parent / "log" / "nodes")
    done = subprocess.run([CHECKOUT / "scripts" / "build_with_wheels"], capture_output=True, text=True)
    assert not done.returncode, done.stdout[-3000:] + done.stderr[-3000:]
    script = f"source '{INSTALL}/local_setup.bash' && env -0"
    lines = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.split("\0")
    for package in ("tf2_msgs", "plant_perception"):
        (modules,) = INSTALL.glob(f"{package}/lib/python*/site-packages")
        sys.path.append(str(modules))
        waiting = sorted(INSTALL.glob(f"{package}/lib/*.so"))
        for library in waiting * 3:  # they need each other, and it is too late to set LD_LIBRARY_PATH
            with suppress(OSError):
                ctypes.CDLL(str(library))
    plant_perception.__path__.append(str(modules / "plant_perception"))
    return dict(line.split("=", 1) for line in lines if line)


def launched(file, **given):
    """Return the command of each of the package's nodes that a launch file starts, by executable."""
    values, commands = dict(given), {}

    def fill(text):
        text = text.replace("$(find-pkg-share plant_perception)", str(SHARE))
        return re.sub(r"\$\(var (\w+)\)", lambda name: str(values[name[1]]), text)

    for element in ElementTree.parse(SHARE / "launch" / file).getroot():
        if element.tag == "arg" and element.get("name") not in values:
            values[element.get("name")] = fill(element.attrib["default"])
        elif element.tag == "include":
            passed = {each.get("name"): fill(each.get("value")) for each in element}
            commands |= launched(fill(element.get("file")), **values | passed)
        elif element.get("pkg") == "plant_perception" and fill(element.get("if", "true")) == "true":
            command = [str(INSTALL / "plant_perception" / "lib" / "plant_perception" / element.get("exec"))]
            command += ["--ros-args", "-r", f"__ns:={fill(element.get('namespace', '/'))}"]
            for each in element:
                if each.tag == "remap":
                    command += ["-r", f"{each.get('from')}:={fill(each.get('to'))}"]
                elif each.get("from"):
                    command += ["--params-file", fill(each.get("from"))]
                else:
                    command += ["-p", f"{each.get('name')}:={fill(each.get('value'))}"]
            commands[element.get("exec")] = command
    return commands


class Rig:
    """`heard[topic]` collects messages, and `moments[topic]` when they came."""

    def __init__(self, folder, settings=None, launch="perception.launch.xml", **arguments):
        # The checkout's own modules come first, so that the nodes share the tests' compiled code.
        self.environment = build() | {"PYTHONPATH": f"{CHECKOUT}{os.pathsep}{build()['PYTHONPATH']}"}
        import rclpy
        from diagnostic_msgs.msg import DiagnosticArray
        from rclpy.executors import SingleThreadedExecutor

        from plant_perception import msg
        from plant_perception.nodes.player import Player

        self.folder, self.study, self.processes = folder, folder / "study", {}
        if settings:
            arguments["config"] = folder / "robot.yaml"
            arguments["config"].write_text(yaml.safe_dump({"/**": {"ros__parameters": settings}}))
        self.commands = launched(launch, study=self.study, **arguments)
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        self.node = rclpy.create_node("rig", namespace=arguments.get("namespace"), context=self.context)
        self.heard, self.moments, self.player = defaultdict(list), defaultdict(list), Player(self.node)
        self.listen(msg.Plants, "plants")
        self.listen(msg.Correspondences, "correspondences")
        self.listen(DiagnosticArray, "/diagnostics", latched=False)
        self.executor, self.spinning = SingleThreadedExecutor(context=self.context), True
        self.executor.add_node(self.node)
        self.thread = threading.Thread(target=self._spin, daemon=True)
        self.thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)
        self.spinning = False
        self.thread.join()
        self.node.destroy_node()
        self.context.shutdown()

    def _spin(self):
        while self.spinning:
            self.executor.spin_once(timeout_sec=0.05)

    def listen(self, kind, topic, latched=True, raw=False):
        from rclpy.qos import DurabilityPolicy, QoSProfile

        def hear(content):
            self.moments[topic].append(time.monotonic())
            self.heard[topic].append(content)

        qos = QoSProfile(
            depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
        )
        self.node.create_subscription(kind, topic, hear, qos, raw=raw)

    def start(self, *names, wait=True):
        for name in names:
            with (self.folder / f"{name}.log").open("a") as log:
                self.processes[name] = subprocess.Popen(
                    self.commands[name], env=self.environment, stdout=log, stderr=log
                )
        self.heard["/diagnostics"].clear()
        if wait:
            self.until(lambda: all(self.figures(name).get("state") == "running" for name in names))

    def play_beside(self, bag, rate=1.0):
        """Play a bag in the background, and return a future."""
        return ThreadPoolExecutor(1).submit(self.player.play, bag, rate)

    def kill(self, name):
        """Send SIGKILL, and free the shared memory that the node had no time to."""
        process, locks = self.processes.pop(name), []
        with suppress(OSError):
            files = [str(link.resolve()) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
            locks = [file for file in files if re.fullmatch(r"/dev/shm/fast(dds|rtps)_[0-9a-f]+_el", file)]
        process.kill()
        process.wait()
        for lock in locks:
            Path(lock.removesuffix("_el")).unlink(missing_ok=True)
            Path(lock).unlink(missing_ok=True)

    def stop(self, *names):
        """Press Ctrl-C, and return the exit statuses."""
        for name in names:
            self.processes[name].send_signal(signal.SIGINT)
        statuses = [self.processes[name].wait(PATIENCE) for name in names]
        for name in names:
            del self.processes[name]
        return statuses

    def until(self, condition, patience=PATIENCE):
        deadline = time.monotonic() + patience
        while not (answer := condition()):
            alive = all(process.poll() in (None, 0) for process in list(self.processes.values()))
            assert alive and time.monotonic() < deadline, "".join(self.log(name) for name in self.commands)
            time.sleep(0.02)
        return answer

    def log(self, name):
        path = self.folder / f"{name}.log"
        return path.read_text() if path.exists() else ""

    def status(self, name):
        statuses = (array.status[0] for array in reversed(self.heard["/diagnostics"]))
        return next((status for status in statuses if status.name.endswith("/" + name)), None)

    def figures(self, name):
        """Return a node's latest diagnostic values, and its `message`."""
        status = self.status(name)
        return {pair.key: pair.value for pair in status.values} | {"message": status.message} if status else {}

    def says(self, name, words):
        return self.until(lambda: words in self.figures(name).get("message", ""), patience=30)

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def finals(self, count, topic="plants"):
        """Wait for the final messages of so many visits."""

        def ended():
            return list({each.visit.id: each for each in list(self.heard[topic]) if each.final}.values())

        self.until(lambda: len(ended()) >= count)
        return ended()
