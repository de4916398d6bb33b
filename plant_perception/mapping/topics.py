"""What a topic's name and first message say about it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from plant_perception.io.images import DEPTH_TYPES, encoding_of, is_colour
from plant_perception.io.messages import CAMERA_INFO, CLOUD, COMPRESSED, IMAGE, OWN, SCAN, frame_of
from plant_perception.io.pointcloud2 import COLOUR_FIELDS, TIME_FIELDS

SENSOR_KINDS = (CLOUD, IMAGE, COMPRESSED, SCAN)
# Images in depth's encodings that hold something else.
OTHER_IMAGES = re.compile(r"(?<![a-z])ir(?![a-z])|infra|confidence|disparity|amplitude|intensity|thermal|range_image")
VENDOR_MENDS = {
    "CustomMsg": "start the Livox driver with `xfer_format: 0`",
    "VelodyneScan": "run velodyne_pointcloud's velodyne_transform_node, which publishes velodyne_points",
    "PacketMsg": "put PCL in the Ouster driver's `proc_mask`",
    "RslidarPacket": "set `send_point_cloud_ros: true` in the RoboSense driver",
    "UdpFrame": "set `send_point_cloud_ros: true` in the Hesai driver",
    "RGBD": "set `pointcloud.enable: true` in the RealSense driver",
}


@dataclass(frozen=True, eq=False)
class Heard:
    """A topic of which a message has come."""

    topic: str
    role: Literal["cloud", "scan", "depth", "colour", "info", "other"]
    frame_id: str
    coloured: bool = False  # it has more than shades of grey
    sweeps: bool = False  # a cloud with a lidar's fields
    first: Any = None  # the message, of an image or a CameraInfo

    @property
    def measures(self) -> bool:
        return self.role in ("cloud", "scan", "depth")


def hear(topic: str, kind: str, content: Any) -> Heard | None:
    """Return None for a message that is empty."""
    frame = frame_of(content)
    if kind == CAMERA_INFO:
        return Heard(topic, "info", frame, first=content)
    if kind == SCAN:
        return Heard(topic, "scan", frame) if len(content.ranges) else None
    if not (len(content.data) if kind == COMPRESSED else content.width * content.height):
        return None
    if kind == CLOUD:
        fields = {field.name for field in content.fields}
        return Heard(topic, "cloud", frame, bool(fields & {*COLOUR_FIELDS}), bool(fields & {"ring", *TIME_FIELDS}))
    encoding, named_depth = encoding_of(content), suggests_depth(topic)
    if OTHER_IMAGES.search(topic.lower()):
        return Heard(topic, "other", frame, first=content)
    if is_colour(encoding) and not named_depth:
        return Heard(topic, "colour", frame, encoding != "mono8", first=content)
    depth = named_depth or (encoding in DEPTH_TYPES and encoding != "mono16")
    return Heard(topic, "depth" if depth else "other", frame, first=content)


def suggests_depth(topic: str) -> bool:
    """Go by the last part of the name that tells, as in /depth_camera/color/image or /aligned_depth_to_color/image."""
    for part in reversed(_base(topic).lower().split("/")):
        if words := re.findall("depth|colou?r|rgb(?!d)", part):
            return words[0] == "depth"
    return False


def is_rectified(topic: str) -> bool:
    """RealSense's image_rect_raw comes as the sensor took it, and its CameraInfo has the distortion that is left."""
    words = re.split("[/_]", topic)
    return bool({"rect", "rectified"} & {*words}) and "raw" not in words


def info_beside(topic: str) -> list[str]:
    """Return the names that an image's CameraInfo has by custom."""
    return [f"{folder}/camera_info" for folder in (_base(topic).rpartition("/")[0], _base(topic))]


def candidates(kinds: Mapping[str, str], named: Collection[str]) -> list[str]:
    """Return the topics, of those with the given types, whose first messages the choice of sensors needs."""
    own = {name.rpartition("/")[0] + "/labelled_points" for name, kind in kinds.items() if kind.startswith(OWN)}
    own.add("/labelled_points")
    found = {*named} or {name for name, kind in kinds.items() if kind in (CLOUD, SCAN) and name not in own}
    if not named or any(kinds.get(name) in (IMAGE, COMPRESSED) for name in named):
        images = [name for name, kind in kinds.items() if kind in (IMAGE, COMPRESSED) and not _repeats(name, kinds)]
        found |= {name for name in images if not (named and suggests_depth(name))}
        found |= {name for name, kind in kinds.items() if kind == CAMERA_INFO and images}
    return sorted(found)


def vendor_mends(kinds: Mapping[str, str]) -> list[str]:
    """Say how to get a PointCloud2 in place of each topic that has a vendor's own type."""
    return [
        f"{name} is a {kind}, which can't be read; {mend}, and record its PointCloud2"
        for name, kind in sorted(kinds.items())
        if (mend := VENDOR_MENDS.get(kind.rpartition("/")[2]))
    ]


def _base(topic: str) -> str:
    return topic.removesuffix("/compressedDepth").removesuffix("/compressed")


def _repeats(topic: str, kinds: Mapping[str, str]) -> bool:
    """image_transport offers each image in every form, even those that can't hold it."""
    base = _base(topic)
    fitting = f"{base}/compressedDepth" if suggests_depth(topic) or "stereo" in base else f"{base}/compressed"
    return topic.endswith("/zstd") or topic != next((name for name in (base, fitting) if name in kinds), topic)
