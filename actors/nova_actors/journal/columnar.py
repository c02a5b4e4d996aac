"""Arrow tables and numpy arrays as Arrow IPC files, so that they stay columnar in the store."""

import ast
import sys
from typing import TYPE_CHECKING, Any

from nova_actors.journal.records import Json

if TYPE_CHECKING:  # imported on first use: most actors never need it, and it is a fifth of their start
    import pyarrow as pa


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy and (type(value) is numpy.ndarray or isinstance(value, numpy.generic)))


def is_columnar(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pyarrow"), "Table", ())) or is_array(value)


def to_file(value: Any) -> tuple[memoryview, Json]:
    """The file, and for an array what is needed to shape it again."""
    import pyarrow as pa

    table, layout = (value, None) if isinstance(value, pa.Table) else _flatten(value)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(unify_dictionaries=True)) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue()).cast("B"), layout


def _flatten(value: Any) -> tuple["pa.Table", Json]:
    import numpy as np
    import pyarrow as pa

    if value.dtype.hasobject:
        raise ValueError("an array of Python objects cannot be journaled. Use a list")
    flat = np.ascontiguousarray(value).reshape(-1)
    numeric = flat.dtype.kind in "iuf" and flat.dtype.isnative and flat.itemsize <= 8
    kind = pa.from_numpy_dtype(flat.dtype) if numeric else pa.binary(flat.itemsize)
    column = pa.Array.from_buffers(kind, flat.size, [None, pa.py_buffer(flat.view(np.uint8))])
    shape = None if isinstance(value, np.generic) else list(value.shape)
    return pa.table({"values": column}), {"dtype": repr(np.lib.format.dtype_to_descr(flat.dtype)), "shape": shape}


def from_file(content: bytes, layout: Json) -> Any:
    """Arrays come back read-only, as they do from Ray's object store."""
    import pyarrow as pa

    table = pa.ipc.open_file(content).read_all()
    if layout is None:
        return table
    import numpy as np

    dtype = np.lib.format.descr_to_dtype(ast.literal_eval(layout["dtype"]))
    flat = np.frombuffer(table[0].chunk(0).buffers()[1], dtype, len(table)) if len(table) else np.empty(0, dtype)
    return flat[0] if layout["shape"] is None else flat.reshape(layout["shape"])
