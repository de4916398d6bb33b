"""The colours of points, in the forms that files and messages give them."""

from collections.abc import Collection, Sequence

import numpy as np

# Rf is CloudCompare's name for a channel from 0 to 1, and PCL packs all three into one field.
FIELDS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("rgb",),
    ("rgba",),
)


def colour_fields(names: Collection[str]) -> tuple[str, ...]:
    """Return those of a cloud's fields, named in lower case, that hold its colour."""
    return next((fields for fields in FIELDS if all(field in names for field in fields)), ())


def colours_of(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """Return (N, 3) uint8 from the values of `colour_fields`, or None where they are all black or are no colours."""
    if not columns:
        return None
    colours = unpack_colours(_bits(columns[0])) if len(columns) == 1 else _as_bytes(np.column_stack(columns))
    return colours if colours is not None and colours.any() else None


def pack_colours(colours: np.ndarray) -> np.ndarray:
    """Return (N, 3) colours as PCL's field `rgb`: a float32 with the bits 0x00RRGGBB."""
    return (colours @ np.array([1 << 16, 1 << 8, 1], np.uint32)).astype(np.uint32).view(np.float32)


def unpack_colours(packed: np.ndarray) -> np.ndarray:
    """Return (N, 3) uint8 from (N,) values of four bytes whose bits end in 0xRRGGBB."""
    return packed.astype(packed.dtype.newbyteorder("<")).view(np.uint8).reshape(-1, 4)[:, 2::-1].copy()


def _bits(packed: np.ndarray) -> np.ndarray:
    """Text gives a packed colour either as a whole number, or as the float32 that has its bits."""
    if packed.dtype.itemsize == 4:
        return packed
    if (np.abs(packed) < 1 << 32).all() and (packed == np.round(packed)).all():
        return packed.astype(np.int64).astype(np.uint32)
    with np.errstate(over="ignore"):
        return packed.astype(np.float32)


def _as_bytes(channels: np.ndarray) -> np.ndarray | None:
    """Only the values show the range: LAS asks for 16 bits, but many programs write 8 into them."""
    if channels.dtype == np.uint8:
        return channels
    channels = np.nan_to_num(channels, copy=False)
    ranges = (1, 255, 65535) if channels.dtype.kind == "f" else (255, 65535)
    white = next((white for white in ranges if channels.max() <= white), None)
    if white is None or channels.min() < 0:
        return None
    if white == 65535:
        return (channels // 256).astype(np.uint8)  # undoes both usual widenings, by 256 and by 257
    return np.rint(channels * (255 // white)).astype(np.uint8)
