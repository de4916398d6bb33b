"""The pixels of depth and colour images, raw or as image_transport compresses them."""

import struct
from io import BytesIO
from typing import Any

import numpy as np
from numba import njit
from PIL import Image

from plant_perception.errors import InputError
from plant_perception.io.pointcloud2 import OPAQUE

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}  # whole millimetres, or metres
CHANNELS = {"rgb8": "rgb", "bgr8": "bgr", "8UC3": "bgr", "rgba8": "rgba", "bgra8": "bgra", "mono8": "y"}
CHROMA_FIRST = {"yuv422": True, "uyvy": True, "yuv422_yuy2": False, "yuyv": False}
DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, and the two numbers that quantise inverse depth
MILLIMETRE = np.float32(0.001)


def encoding_of(image: Any) -> str:
    """Return the encoding that an Image has, or that a CompressedImage had before it was compressed."""
    if hasattr(image, "encoding"):
        return image.encoding
    return image.format.partition(";")[0].strip() if ";" in image.format else "rgb8"


def is_colour(encoding: str) -> bool:
    return encoding in CHANNELS or encoding in CHROMA_FIRST


def read_depth(image: Any, max_points: int) -> np.ndarray:
    """Return (height, width) float32 metres along the optical axis, and 0 for no return."""
    if (encoding := encoding_of(image)) not in DEPTH_TYPES:
        raise InputError(
            f"its encoding '{encoding}' is not depth; record the camera's depth image, in 16UC1 (mm) or 32FC1 (m), "
            "with any colorizer turned off"
        )
    if hasattr(image, "encoding"):
        depth = _raw(image, np.dtype(DEPTH_TYPES[encoding]), 1, max_points)[..., 0]
    else:
        depth = _unpack_depth(image, max_points)
    if depth.dtype.kind == "u":
        return np.multiply(depth, MILLIMETRE, dtype=np.float32)
    return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(0))


def read_colours(image: Any, max_points: int) -> np.ndarray:
    """Return (height, width) uint32 0xFFRRGGBB."""
    encoding = encoding_of(image)
    if not hasattr(image, "encoding"):
        # The file holds true colours unless its sender handed OpenCV red first, which the format then says.
        order = "bgr" if "compressed rgb" in image.format else "rgb"
        pixels = np.asarray(_decode(image.data, max_points).convert("RGB"))
    elif encoding in CHROMA_FIRST:
        order, pixels = "rgb", _from_yuv(_raw(image, np.dtype("u1"), 2, max_points), CHROMA_FIRST[encoding])
    elif encoding in CHANNELS:
        order = CHANNELS[encoding]
        pixels = _raw(image, np.dtype("u1"), len(order), max_points)
    else:
        raise InputError(f"its encoding '{encoding}' is no colour that can be read; have the driver send rgb8")
    red, green, blue = (pixels[..., max(order.find(channel), 0)].astype(np.uint32) for channel in "rgb")
    return OPAQUE | red << 16 | green << 8 | blue


def _check_size(width: int, height: int, max_points: int) -> None:
    if width * height > max_points:
        raise InputError(f"an image claims more than max_frame_points ({max_points:,}) pixels")


def _raw(image: Any, dtype: np.dtype, channels: int, max_points: int) -> np.ndarray:
    """Return a (height, width, channels) view."""
    _check_size(image.width, image.height, max_points)
    pixel, dtype = channels * dtype.itemsize, dtype.newbyteorder(">" if image.is_bigendian else "<")
    step = max(image.step, image.width * pixel)  # some drivers leave it at 0, or count it in pixels
    if image.height * step - (step - image.width * pixel) > len(image.data):
        raise InputError("an image's header claims more data than it has; check its width, height, step and encoding")
    return np.ndarray((image.height, image.width, channels), dtype, image.data, 0, (step, pixel, dtype.itemsize))


def _decode(data: np.ndarray, max_points: int) -> Image.Image:
    try:
        picture = Image.open(BytesIO(data.tobytes()), formats=["PNG", "JPEG", "TIFF"])
        _check_size(*picture.size, max_points)
        picture.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError("an image is no whole PNG, JPEG or TIFF; record the raw topic") from error
    return picture


def _unpack_depth(image: Any, max_points: int) -> np.ndarray:
    headed = "compressedDepth" in image.format
    data = image.data[DEPTH_HEADER.size * headed :]
    if image.format.endswith("rvl") and len(data) >= 8:
        width, height = struct.unpack_from("<II", data)
        _check_size(width, height, max_points)
        values = np.zeros((height, width), np.uint16)
        if not unpack_rvl(np.frombuffer(data[8 : len(data) // 4 * 4].tobytes(), "<u4"), values.ravel()):
            raise InputError("an RVL image is garbled; set the compressedDepth `format` to png")
    else:
        picture = _decode(data, max_points)
        if not picture.mode.startswith("I") or not (headed or DEPTH_TYPES[encoding_of(image)] == "u2"):
            raise InputError("its depth was compressed to 8 bits; record the compressedDepth topic instead")
        values = np.asarray(picture).astype(np.uint16)
    if DEPTH_TYPES[encoding_of(image)] == "u2":
        return values
    _, scale, offset = DEPTH_HEADER.unpack_from(image.data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(scale) / (values - np.float32(offset)), np.float32(0))


@njit(cache=True, nogil=True)
def unpack_rvl(words: np.ndarray, pixels: np.ndarray) -> bool:
    """Fill zeroed pixels from run lengths and differences (Wilson, 2017), and tell whether the data was whole.

    The numbers come in turn: a count of zeros, a count of values, and that many zigzag differences. Each is written
    three bits to a nibble, least first, and the fourth bit says that more follow.
    """
    nibble, place, left, value, counted_zeros = 0, 0, 0, 0, False
    while place < len(pixels):
        number, shift, more = 0, 0, True
        while more:
            if nibble >= 8 * len(words) or shift > 30:
                return False
            bits: Any = (np.int64(words[nibble // 8]) >> (28 - 4 * (nibble % 8))) & 15
            number, shift, more, nibble = number | (bits & 7) << shift, shift + 3, bits > 7, nibble + 1
        if left:
            value += (number >> 1) ^ -(number & 1)
            pixels[place] = value
            place, left = place + 1, left - 1
        elif counted_zeros:
            left, counted_zeros = number, False
        else:
            place, counted_zeros = place + number, True
    return place == len(pixels) and not left


def _from_yuv(pairs: np.ndarray, chroma_first: bool) -> np.ndarray:
    """Convert 4:2:2 pixels, of which each two share their chroma, by BT.601 with video's limited range."""
    if pairs.shape[1] % 2:
        raise InputError("a YUV image has an odd width; have the driver send rgb8")
    luma, chroma = pairs[..., int(chroma_first)], pairs[..., int(not chroma_first)]
    y = 1.164 * (luma.astype(np.float32) - 16)
    u, v = (np.repeat(chroma[:, start::2], 2, axis=1).astype(np.float32) - 128 for start in (0, 1))
    return np.stack([y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u], -1).round().clip(0, 255).astype("u1")
