"""The points of a LAS or LAZ file, and the units of its coordinate system."""

import io
import struct
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.coordinates import IN_DEGREES, REPROJECT
from plant_perception.io.point_fields import Fields, check_count, count_records, miscounted

# GeoTIFF's keys, in which LAS before 1.4 gives its coordinate system.
MODEL, PROJECTED, LINEAR_UNIT, VERTICAL, VERTICAL_UNIT = 1024, 3072, 3076, 4096, 4099
IS_GEOGRAPHIC, USER_DEFINED = 2, 32767
FIRST_LAYERED_FORMAT = 6  # from this point format on, each chunk of a LAZ file counts its own points
CODER_TAIL = 8  # bytes at a chunk's end that the decoder may not need for its last point
BATCH = 1_000_000  # points; a false count then fails before it has taken much memory


def read_las(path: Path) -> Fields:
    # The parallel decompressor's threads would not survive the fork of a worker.
    with _Watched(path) as source, laspy.open(source, laz_backend=laspy.LazBackend.Lazrs) as reader:
        header, announced = reader.header, reader.header.point_count
        check_count(path, announced)
        metres = _units(path, header)
        held, source.mark = (
            _count_packed(path, header) if header.are_points_compressed else (_count(path, header), None)
        )
        header.point_count = held
        batches = [batch.array for batch in reader.chunk_iterator(BATCH)]
    if source.mark is not None:
        raise miscounted(path, announced)
    rows = batches[0] if len(batches) == 1 else np.concatenate([np.empty(0, header.point_format.dtype()), *batches])
    check_count(path, announced, len(rows))
    points = laspy.ScaleAwarePointRecord(rows, header.point_format, header.scales, header.offsets)
    names = ["x", "y", "z", *(name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z"))]
    return Fields(names, lambda wanted: [np.asarray(points[name]) for name in wanted], metres, is_upright=bool(metres))


class _Watched(io.FileIO):
    """A file that clears its `mark` once it is read past that place, however far ahead its reader buffers."""

    mark: int | None = None

    def read(self, size: int | None = -1) -> bytes:
        return super().read(-1 if size is None or size < 0 else self._allowed(size))

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        return super().readinto(view[: self._allowed(len(view))])

    def _allowed(self, size: int) -> int:
        if self.mark == self.tell():
            self.mark = None
        return min(size, self.mark - self.tell()) if self.mark and self.mark > self.tell() else size


def _count(path: Path, header: laspy.LasHeader) -> int:
    after = (header.start_of_first_evlr * bool(header.number_of_evlrs), header.start_of_waveform_data_packet_record)
    end = min([path.stat().st_size, *(place for place in after if place >= header.offset_to_point_data)])
    with path.open("rb") as stream:
        stream.seek(header.offset_to_point_data)
        return count_records(path, stream, header.point_count, header.point_format.size, end)


def _count_packed(path: Path, header: laspy.LasHeader) -> tuple[int, int | None]:
    """Return the number of points and, where only the header vouches for it, a place that reading them must pass."""
    packing = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    with path.open("rb") as stream:
        stream.seek(header.offset_to_point_data)
        try:
            chunks = [(count, size) for count, size in lazrs.read_chunk_table(stream, packing) if size > CODER_TAIL]
        except lazrs.LazrsError:  # the oldest files have no table, and a cut is found when they are read
            return header.point_count, None
        if not chunks or packing.uses_variable_size_chunks():
            return sum(count for count, _ in chunks), None
        end = header.offset_to_point_data + struct.calcsize("q") + sum(size for _, size in chunks)
        if header.point_format.id < FIRST_LAYERED_FORMAT:
            return header.point_count, end - CODER_TAIL
        stream.seek(end - chunks[-1][1] + header.point_format.size)
        return (len(chunks) - 1) * packing.chunk_size() + int.from_bytes(stream.read(4), "little"), None


def _units(path: Path, header: laspy.LasHeader) -> tuple[float, float, float] | None:
    """Return the metres in a unit of x, y and z. Heights with no unit of their own have that of the map."""
    records = [record for record in (*header.vlrs, *(header.evlrs or ())) if record.user_id == "LASF_Projection"]
    if not records:
        return None
    from pyproj import CRS, get_units_map
    from pyproj.exceptions import CRSError

    def system(code: int | str | None) -> CRS | None:
        try:
            return CRS(code) if code and code != USER_DEFINED else None
        except CRSError:
            return None

    def unit(key: int) -> float | None:
        units = get_units_map(auth_name="EPSG", category="linear").values() if key in keys else ()
        return next((each.conv_factor for each in units if each.code == str(keys[key])), None)

    crs = system(next((record.string for record in records if hasattr(record, "string")), None))
    keys = {} if crs else {key.id: key.value_offset for each in records for key in getattr(each, "geo_keys", ())}
    crs = crs or system(keys.get(PROJECTED))
    if crs.is_geographic if crs else keys.get(MODEL) == IS_GEOGRAPHIC:
        raise InputError(f"{path}: {IN_DEGREES}. {REPROJECT}")
    if crs and (crs.is_geocentric or "Pseudo" in crs.name):
        raise InputError(f"{path}: its coordinate system, {crs.name}, tilts or stretches the ground. {REPROJECT}")
    axes = [axis for each in (crs, system(keys.get(VERTICAL))) if each for axis in each.axis_info]
    across = unit(LINEAR_UNIT) or next((axis.unit_conversion_factor for axis in axes if axis.direction != "up"), None)
    up = unit(VERTICAL_UNIT) or next((axis.unit_conversion_factor for axis in axes if axis.direction == "up"), None)
    across = across or up
    return (across, across, up or across) if across else None
