"""Dataclasses to and from JSON data. A file that was damaged or edited fails here, and not later."""

from __future__ import annotations

import collections.abc
import dataclasses
import os
import re
import sys
from typing import Any, Dict, List, Literal, Mapping, Optional, Tuple, TypeVar, Union, get_args, get_origin

T = TypeVar("T")
_GENERICS = {"tuple": Tuple, "list": List, "dict": Dict, "Optional": Optional}


def to_data(value: Any) -> Any:
    if dataclasses.is_dataclass(type(value)):
        return {field.name: to_data(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_data(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_data(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def from_data(cls: type[T], data: object) -> T:
    """Make a dataclass, leaving out unknown keys. Raises ValueError unless the data has its types."""
    result: T = _convert(cls, data)
    return result


def _convert(kind: Any, data: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Union:
        return None if data is None else _convert(inner[0], data)
    if kind in (Any, object) or (origin is Literal and data in inner):
        return data
    if origin in (tuple, list, collections.abc.Sequence) and isinstance(data, list):
        return (list if origin is list else tuple)(_convert(inner[0], item) for item in data)
    if origin in (dict, collections.abc.Mapping) and isinstance(data, dict):
        return {key: _convert(inner[1], item) for key, item in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        given = [field for field in dataclasses.fields(kind) if field.name in data]
        try:
            return kind(**{f.name: _convert(_annotation(kind, str(f.type)), data[f.name]) for f in given})
        except TypeError as error:
            raise ValueError(str(error)) from None
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"{data!r:.40} is not of the type {getattr(kind, '__name__', kind)}")


def _annotation(cls: type, text: str) -> Any:
    """Evaluate an annotation, which `typing.get_type_hints` cannot do for these before Python 3.10."""
    inner = re.sub(r"(\w+) \| None(?=[\],])", r"Optional[\1]", text)
    required = inner.replace(" | None", "")
    kind = eval(required, vars(sys.modules[cls.__module__]), _GENERICS)
    return kind if required == inner else Optional[kind]
