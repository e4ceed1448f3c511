"""Save models as JSON and plain arrays, so that loading one can run no code."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

Class = TypeVar("Class", bound=type)

#: By stored name, a function from an earlier format's attributes to today's object.
Upgrades = Mapping[str, Callable[[dict[str, Any]], Any]]

_CLASSES: dict[str, type] = {}


def storable(name: str) -> Callable[[Class], Class]:
    """Allow a class in saved models, under a name that must never change.

    An instance is saved as its attributes, which may hold None, booleans, numbers, text, lists,
    tuples, dictionaries, arrays, sparse matrices, data frames and other storable objects. The
    attribute names are part of the bundle format. The class must be imported by the study's
    ``predict`` module.
    """

    def register(cls: Class) -> Class:
        _CLASSES[name] = cls
        return cls

    return register


def save(value: Any, folder: Path) -> None:
    """Write ``state.json`` and ``arrays.npz`` into `folder`."""
    arrays: dict[str, Any] = {}
    state = _encode(value, arrays)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "state.json").write_text(json.dumps(state), encoding="utf-8")
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)


def load(folder: Path, upgrades: Upgrades | None = None) -> Any:
    """Read what `save` wrote."""
    state = json.loads((folder / "state.json").read_text(encoding="utf-8"))
    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        return _decode(state, arrays, upgrades or {})


def json_text(content: Any, indent: int | None = None) -> str:
    """JSON for people to read, with NumPy's values as plain ones."""
    return json.dumps(
        content, indent=indent, ensure_ascii=False, default=lambda value: np.asarray(value).tolist()
    )


def write_json(content: Any, path: Path) -> None:
    """Write `json_text` to a file."""
    path.write_text(json_text(content, indent=2) + "\n", encoding="utf-8")


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def tagged(kind: str, *parts: Any) -> dict[str, Any]:
        return {kind: [_encode(part, arrays) for part in parts]}

    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_encode(item, arrays) for item in value]
        case tuple():
            return tagged("tuple", *value)
        case dict():
            return tagged("dict", list(value), list(value.values()))
        case np.ndarray() if value.dtype == object:
            return tagged("objects", value.shape, value.ravel().tolist())
        case np.ndarray():
            key = f"a{len(arrays)}"
            arrays[key] = value
            return {"array": [key]}
        case pd.DataFrame():
            columns = {name: column.to_numpy() for name, column in value.items()}
            return tagged("frame", columns, value.index.to_numpy(), value.index.name)
        case sparse.sparray() | sparse.spmatrix():
            rows = sparse.csr_array(value)
            return tagged("sparse", rows.data, rows.indices, rows.indptr, rows.shape)
    names = [name for name, cls in _CLASSES.items() if cls is type(value)]
    if not names:
        raise TypeError(f"{type(value).__name__} cannot be saved: mark it @storable.")
    return tagged("object", names[0], dict(vars(value)))


def _decode(state: Any, arrays: Any, upgrades: Upgrades) -> Any:
    if isinstance(state, list):
        return [_decode(item, arrays, upgrades) for item in state]
    if not isinstance(state, dict):
        return state
    ((kind, encoded),) = state.items()
    match kind, _decode(encoded, arrays, upgrades):
        case "tuple", items:
            return tuple(items)
        case "dict", [keys, values]:
            return dict(zip(keys, values, strict=True))
        case "objects", [shape, items]:
            return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)
        case "array", [key]:
            return arrays[key]
        case "frame", [columns, index, index_name]:
            return pd.DataFrame(columns, index=pd.Index(index, name=index_name))
        case "sparse", [data, indices, indptr, shape]:
            matrix = sparse.csr_array((data, indices, indptr), shape=shape)
            # SciPy's compiled routines trust these indices.
            matrix.check_format(full_check=True)
            return matrix
        case "object", [name, attributes] if name in upgrades:
            return upgrades[name](attributes)
        case "object", [name, attributes] if name in _CLASSES:
            return rebuild(name, attributes)
    raise ValueError(f"it holds a kind of {kind} that paleoml does not write")


def rebuild(name: str, attributes: dict[str, Any]) -> Any:
    """An instance of the storable class of this name, with these attributes."""
    cls = _CLASSES[name]
    if issubclass(cls, BaseModel):
        return cls(**attributes)
    instance: Any = object.__new__(cls)
    vars(instance).update(attributes)
    return instance
