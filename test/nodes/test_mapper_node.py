"""The mapper alone, under what real drivers and robots do to it."""

import subprocess
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from rig import Rig

from plant_perception.config import MappingSettings
from plant_perception.io.bag_writer import BagWriter, transform_message
from plant_perception.io.messages import CAMERA_INFO, ODOMETRY, SECOND, TF, header, message, point, serialise
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.mapping.replay import stretches_of_bag
from plant_perception.publishing.stretches import read_stretch

SOIL = np.uint8([120, 80, 40])
GROUND = np.moveaxis(np.mgrid[-20:20, -20:20, -100:-99][..., 0] / 100, 0, -1).astype(np.float32)


class Sensor:
    """A camera a metre above the ground, whose driver is best effort, on a robot that has only odometry."""

    def __init__(self, rig):
        from nav_msgs.msg import Odometry
        from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
        from sensor_msgs.msg import PointCloud2
        from tf2_msgs.msg import TFMessage

        self.rig, create = rig, rig.node.create_publisher
        self.points = create(
            PointCloud2, "/camera/points", QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
        )
        self.odometry = create(Odometry, "odom", 100)
        self.static = create(TFMessage, "/tf_static", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
        self.static.publish(serialise(message(TF, transforms=[transform_message(0, "base_link", "eye", np.eye(4))])))

    def connect(self):
        self.rig.until(lambda: self.points.get_subscription_count() and self.odometry.get_subscription_count())
        time.sleep(0.3)

    def drive(self, start, end):
        """At 1 m/s, between two stamps in seconds."""
        for tenth in range(10 * start, 10 * end):
            stamp, unturned = tenth * SECOND // 10, message("geometry_msgs/Quaternion", w=1)
            pose = message("geometry_msgs/Pose", position=point([tenth / 10, 0, 1]), orientation=unturned)
            pose = message("geometry_msgs/PoseWithCovariance", pose=pose)
            self.odometry.publish(serialise(message(ODOMETRY, header=header(stamp, "map"), pose=pose)))
            self.points.publish(serialise(cloud_message(header(stamp, "eye"), GROUND)))
            time.sleep(0.01)


@pytest.fixture
def started(tmp_path):
    from plant_perception.msg import Stretch

    rigs = []

    def start(wait=True, points="/camera/points", **settings):
        settings = {"odometry": "odom", "max_range": 3} | settings
        rigs.append(rig := Rig(tmp_path, settings, points=points, use_sim_time="true"))
        rig.listen(Stretch, "stretches")
        sensor = Sensor(rig)
        rig.start("mapper", wait=wait)
        return rig, sensor

    yield start
    for rig in rigs:
        rig.__exit__()


def ends(rig, visits):
    rig.until(lambda: len({each.visit.id for each in rig.heard["stretches"] if each.last}) >= visits, patience=30)
    return [each for each in rig.heard["stretches"] if each.last]


def test_bad_frames_overload_a_clock_that_jumps_and_silence(started):
    rig, sensor = started(visit_silence=1.5, backlog=1, max_frame_points=1_500_000)
    sensor.connect()
    good = cloud_message(header(100 * SECOND, "eye"), GROUND)
    for bad, cause in ((replace(good, height=41), "more data than it has"), (replace(good, height=10**6), "max_frame")):
        sensor.points.publish(serialise(bad))
        rig.says("mapper", cause)
    sensor.drive(100, 102)
    sensor.points.publish(serialise(cloud_message(header(0, "eye"), GROUND)))  # one odd stamp ends no visit
    sensor.drive(102, 104)
    sensor.drive(50, 54)
    assert [each.visit.time.sec for each in ends(rig, 2)] == [100, 50]
    assert all(
        each.cloud.width > 100 and each.header.frame_id == "map" for each in rig.heard["stretches"] if not each.last
    )
    rig.until(lambda: rig.figures("mapper")["frames fused"] == "80", patience=10)

    heavy = serialise(cloud_message(good.header, np.random.default_rng(0).uniform(0, 1, (400_000, 3)).astype("f4")))
    rig.until(lambda: sensor.points.publish(heavy) or sensor.points.publish(heavy) or "keep up" in rig.log("mapper"))
    rig.until(lambda: int(rig.figures("mapper")["dropped by overload"]))
    assert float(rig.figures("mapper")["backlog (MB)"]) < 5


def test_a_restart_carries_on_with_the_visit(started):
    from plant_perception.srv import StartVisit

    rig, sensor = started()
    sensor.connect()
    rig.call(StartVisit, "mapper/start_visit", site="east")
    sensor.drive(100, 106)
    rig.until(lambda: rig.heard["stretches"])
    rig.kill("mapper")
    rig.start("mapper")
    seconds = count(110)
    rig.until(lambda: sensor.drive(start := next(seconds), start + 1) or rig.figures("mapper")["frames fused"] != "0")
    assert rig.stop("mapper") == [0]
    ends(rig, 1)
    stretches = rig.heard["stretches"]
    assert {(each.visit.site, each.visit.time.sec) for each in stretches} == {("east", 100)}
    assert [each.sequence for each in stretches] == sorted({each.sequence for each in stretches})


def test_a_changed_site_outweighs_the_last_process(started):
    for site, start in (("north", 100), ("south", 200)):
        rig, sensor = started(site=site)
        sensor.connect()
        sensor.drive(start, start + 2)
        rig.until(lambda rig=rig: rig.figures("mapper")["frames fused"] != "0")
        assert rig.stop("mapper") == [0]
        assert ends(rig, 1)[-1].visit.site == site


def test_depth_cameras_in_a_y_up_map_give_the_bags_coloured_map(tmp_path):
    from plant_perception.msg import Stretch
    from std_srvs.srv import Trigger
    from tf2_msgs.msg import TFMessage

    y_up, bag = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]]), tmp_path / "bag"
    lens, size = np.array([80.0, 0, 20, 0, 80, 20, 0, 0, 1]), {"width": 40, "height": 40}
    images = {"aligned_depth_to_color": ("16UC1", np.full(1600, 1000, "<u2")), "color": ("rgb8", np.tile(SOIL, 1600))}
    with BagWriter(bag) as writer:
        writer.write_mount(100 * SECOND, "base_link", "eye", np.diag([1.0, -1, -1, 1]) + np.eye(4, k=1) * [0, 0, 0, 1])
        for tenth in range(20):
            head = header(stamp := (1000 + tenth) * SECOND // 10, "eye")
            writer.write_pose(stamp, "map", "base_link", y_up + np.eye(4, k=3) * tenth / 20)
            for name, (encoding, pixels) in images.items():
                image = message("sensor_msgs/Image", header=head, encoding=encoding, data=pixels.view("u1"), **size)
                writer.write(f"/left/{name}/image_raw", stamp, image)
                writer.write(f"/left/{name}/camera_info", stamp, message(CAMERA_INFO, header=head, k=lens, **size))
    with Rig(tmp_path) as rig:
        rig.listen(Stretch, "stretches")
        rig.start("mapper")
        rig.player.play(bag, rate=10)
        rig.until(lambda: rig.figures("mapper")["rate of /tf (Hz)"] == "0.0" and rig.figures("mapper")["sensors"])
        rig.listen(TFMessage, "/tf_static")
        rig.call(Trigger, "mapper/end_visit")
        ends(rig, 1)
        rig.until(lambda: any(each.transforms[0].child_frame_id == "map_level" for each in rig.heard["/tf_static"]))
        live = [each for each in rig.heard["stretches"] if not each.last]
    assert {each.header.frame_id for each in live} == {"map_level"} and "'map' has +Y up" in rig.log("mapper")
    for content, offline in zip(live, stretches_of_bag(bag, MappingSettings()), strict=True):
        cloud = read_stretch(content).cloud
        assert cloud.points == pytest.approx(offline.cloud.points, abs=1e-5) and np.abs(cloud.points[:, 2]).max() < 1e-3
        assert (cloud.colours == SOIL).all()


def test_lifecycle_parameters_and_a_silent_topic(started):
    from lifecycle_msgs.msg import Transition
    from lifecycle_msgs.srv import ChangeState
    from rcl_interfaces.srv import DescribeParameters, SetParameters
    from rclpy.parameter import Parameter
    from std_srvs.srv import Trigger

    def change(value):
        parameters = [Parameter("voxel_size", value=value).to_parameter_msg()]
        return rig.call(SetParameters, "mapper/set_parameters", parameters=parameters).results[0].successful

    def go(*labels):
        return all(
            rig.call(ChangeState, "mapper/change_state", transition=Transition(label=to)).success for to in labels
        )

    rig, _ = started(wait=False, points="/camera/pionts", autostart=False)
    (described,) = rig.call(DescribeParameters, "mapper/describe_parameters", names=["voxel_size"]).descriptors
    assert "voxels in m" in described.description and described.floating_point_range[0].to_value == 0.1
    assert "not active" in rig.call(Trigger, "mapper/end_visit").message
    assert [change(value) for value in (0.5, "fine", 0.004)] == [False, False, True]
    assert go("configure", "activate") and not change(0.005)
    rig.says("mapper", "nothing publishes /camera/pionts; did you mean /camera/points?")
    assert "no visit is open" in rig.call(Trigger, "mapper/end_visit").message
    assert go("deactivate", "cleanup") and change(0.005) and go("configure", "activate", "shutdown")
    assert rig.stop("mapper") == [0]


@pytest.mark.parametrize(
    ("settings", "words"), [({"voxel_sise": 0.01}, "voxel_size"), ({"max_range": -1}, "max_range")]
)
def test_a_wrong_setting_stops_the_node_with_one_line(tmp_path, settings, words):
    with Rig(tmp_path, settings) as rig:
        done = subprocess.run(rig.commands["mapper"], env=rig.environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr
