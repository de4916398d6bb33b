"""Decompression that never yields much more than was announced, since a few kB can unpack to gigabytes."""

import bz2
import sys
from pathlib import Path

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC, ZstdError = b"\x28\xb5\x2f\xfd", zstd.ZstdError
DECOMPRESSORS = {"zstd": zstd.ZstdDecompressor, "lz4": lz4.frame.LZ4FrameDecompressor, "bz2": bz2.BZ2Decompressor}
ALWAYS_ALLOWED = 128 * 2**20  # bytes in one piece; recorders write chunks of about 1 MB, or of one frame
PIECE_RATIO = 20  # by which a larger piece may grow; measured points pack to a half or a quarter
FILE_RATIO = 1000  # the same for a whole file, which goes to disk and may be mostly empty frames
BLOCK = 2**20  # bytes


def most_unpacked(packed: int, ratio: int = PIECE_RATIO) -> int:
    """Return the most bytes that real data of this packed size unpacks to."""
    return max(ALWAYS_ALLOWED, ratio * packed)


def unpack(compression: str, data: bytes | memoryview, declared: int | None = None) -> bytes:
    """Return a piece's content, or what a cut has left of it. Raises ValueError if there is too much."""
    limit = most_unpacked(len(data))
    if declared is not None and declared > limit:
        raise ValueError(f"{len(data):,} packed bytes declare {declared:,}, which no recording does")
    limit = limit if declared is None else declared
    content = b""
    while data:  # zstd and lz4 allow several frames in a row
        decompressor = DECOMPRESSORS[compression]()
        content += decompressor.decompress(data, limit + 1 - len(content))
        if len(content) > limit:
            raise ValueError(f"a piece unpacks to more than the {limit:,} bytes that it may have")
        data = decompressor.unused_data
    return content


def unpack_file(packed: Path, plain: Path) -> None:
    """Unpack a zstd file as far as it is whole. Raises ValueError if there is too much."""
    limit = most_unpacked(packed.stat().st_size, FILE_RATIO)
    with zstd.open(packed) as source, plain.open("wb") as target:
        try:
            while block := source.read1(BLOCK):
                if target.tell() + len(block) > limit:
                    raise ValueError(f"it unpacks to more than {limit:,} bytes, which no recording of its size does")
                target.write(block)
        except (EOFError, ZstdError):
            return  # the container's reader reports the cut
