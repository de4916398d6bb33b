"""The model's dataclasses as JSON, with their arrays in one buffer beside it. Unlike a pickle, it holds no code."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from pydantic_core import from_json, to_json

T = TypeVar("T")
Decoder = Callable[[Any, bytes], Any]
UNREADABLE = (AttributeError, LookupError, TypeError, ValueError)  # what using a damaged document raises


def encode(value: object) -> tuple[str, bytes]:
    """Return the document and its buffer. A number that is not finite is stored as unknown."""
    buffer = bytearray()

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            place = (item.dtype.str, item.shape, len(buffer))
            buffer.extend(item.tobytes() + bytes(-item.nbytes % 8))  # padded, so that every array is aligned
            return place
        return item.item()

    return to_json(value, inf_nan_mode="null", fallback=plain).decode(), bytes(buffer)


def decode(kind: type[T], document: str, arrays: bytes) -> T:
    # Numba compiles anew for read-only arrays, so they are views of a writable copy.
    return _decoder(kind)(from_json(document), bytearray(arrays))  # type: ignore[misc, arg-type]


def array(place: tuple[str, list[int], int], arrays: bytes) -> np.ndarray:
    """Return the array that stands at this place in a document."""
    dtype, shape, offset = place
    if "O" in dtype:
        raise ValueError("a study holds only arrays of numbers")
    return np.ndarray(shape, dtype, arrays, offset)


@cache
def _decoder(kind: Any) -> Decoder | None:
    """Return what turns JSON back into this type, or None where JSON gives it as it is."""
    if kind is np.ndarray:
        return array
    if is_dataclass(kind):
        return _dataclass_decoder(kind)
    inner = next(filter(None, map(_decoder, get_args(kind))), None)
    if get_origin(kind) is tuple:
        return lambda items, arrays: tuple([inner(item, arrays) for item in items] if inner else items)
    return (lambda item, arrays: None if item is None else inner(item, arrays)) if inner else None


def _dataclass_decoder(kind: Any) -> Decoder:
    nested = [(name, decoder) for name, hint in get_type_hints(kind).items() if (decoder := _decoder(hint))]

    def build(fields: dict[str, Any], arrays: bytes) -> Any:
        for name, decoder in nested:
            if name in fields:  # a field that is younger than the study takes its default
                fields[name] = decoder(fields[name], arrays)
        value = object.__new__(kind)  # a frozen dataclass's own constructor takes several times as long
        value.__dict__.update(fields)
        return value

    return build
