"""The phenotyper alone, on whole clouds whose organs are given."""

import resource
from itertools import count

import numpy as np
import pytest
from rig import Rig

from plant_perception import Study
from plant_perception.io.messages import SECOND, header, serialise
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.synthesis.field import Row

DAYS = count(20_000)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    from sensor_msgs.msg import PointCloud2

    settings = {"organs": "organ", "visit_silence": 1.0}
    with Rig(tmp_path_factory.mktemp("clouds"), settings, mapper="false", cloud="/scanner/cloud") as rig:
        rig.scanner = rig.node.create_publisher(PointCloud2, "/scanner/cloud", 10)
        rig.start(*rig.commands)
        rig.until(rig.scanner.get_subscription_count)
        yield rig


def scan(rig):
    """Publish the next day's cloud, and return the number that its visit will have."""
    scene, day = Row("tobacco", plants=5, gap=0.5, width=0.3, weeds=0).scene(26), next(DAYS)
    points = scene.points + np.array([512_345, 5_612_345, 0])
    organs = np.where(scene.organs > 0, scene.organs + 100 * scene.plants, scene.organs)
    green = np.full(len(points), 0x20A040, np.uint32).view(np.float32)
    cloud = cloud_message(header(day * 86400 * SECOND, "utm"), points, organ=organs.astype(np.int32), rgb=green)
    rig.scanner.publish(serialise(cloud))
    return day - 19_999


def test_a_cloud_is_a_visit_that_ends_after_the_silence(rig):
    final = rig.finals(scan(rig))[-1]
    assert final.header.frame_id == "utm" and rig.figures("phenotyper")["device"] in ("cpu", "cuda")
    assert sorted(plant.base.x - 512_345 for plant in final.plants) == pytest.approx(np.arange(5) / 2, abs=0.1)
    with Study(rig.study) as study:
        assert np.unique(study.labelled(1).colours, axis=0).tolist() == [[0x20, 0xA0, 0x40]]
    rig.until(lambda: rig.figures("phenotyper").get("blur of the last stretch (mm)") == "unknown")


def test_a_full_disk_is_reported_and_nothing_is_lost_once_there_is_room(rig):
    process, unlimited = rig.processes["phenotyper"].pid, resource.RLIM_INFINITY
    resource.prlimit(process, resource.RLIMIT_FSIZE, (50_000, unlimited))
    number = scan(rig)
    rig.says("phenotyper", "disk is not full")
    assert rig.status("phenotyper").level == b"\x02"
    resource.prlimit(process, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert len(rig.finals(number)[-1].plants) == 5
    with Study(rig.study) as study:
        assert len(list(study.table("plants"))) == 5 * number


def test_skeleton_nodes_are_linked_for_whoever_asks(rig):
    from plant_perception.msg import NodeCorrespondences

    scan(rig)
    final = rig.finals(scan(rig))[-1]
    rig.listen(NodeCorrespondences, "node_correspondences")
    (links,) = rig.finals(1, "node_correspondences")
    assert links.revision == final.revision and len(links.plants) == 5
    assert all(np.mean(np.equal(plant.from_nodes, plant.to_nodes)) > 0.9 for plant in links.plants)  # the same cloud


def test_adapting_gives_feedback_while_perception_goes_on(rig):
    from plant_perception.action import Adapt
    from rclpy.action import ActionClient

    def answer(future):
        rig.until(future.done)
        return future.result()

    rig.finals(scan(rig))
    client, feedback, model = ActionClient(rig.node, Adapt, "phenotyper/adapt"), [], rig.figures("phenotyper")["model"]
    rig.until(client.server_is_ready)
    cancelled = answer(client.send_goal_async(Adapt.Goal(seconds=600.0)))
    assert not answer(client.send_goal_async(Adapt.Goal(seconds=1.0))).accepted
    rig.finals(scan(rig))
    cancelled.cancel_goal_async()
    assert "cancelled" in answer(cancelled.get_result_async()).result.message

    goal = answer(client.send_goal_async(Adapt.Goal(seconds=1.0), lambda each: feedback.append(each.feedback.progress)))
    result = answer(goal.get_result_async()).result
    assert result.model.endswith("models/adapted_1"), result.message
    assert feedback and feedback == sorted(feedback) and 0 < result.error_before < 1
    rig.finals(scan(rig))
    assert (rig.figures("phenotyper")["model"] != model) == result.swapped
    client.destroy()
