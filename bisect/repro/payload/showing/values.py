"""Writes a value down by what it holds, in words that no release's `repr` changes.

A float is followed by `±` and a scale, against which its error counts where that is more than its own size.
"""

import datetime
import math
import numbers
import re
import sys
import zlib
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from itertools import islice
from typing import Any, Iterable, List, Optional

_MOST_ELEMENTS = 2000
_BLOCKS = 128
_MOST_PARTS = 20000
_MOST_SUMMED = 1000000
_DEEPEST = 12
# How much coarser than a Python float each of these is taken to be.
_COARSER = {"float32": 10, "complex64": 10, "float16": 1000, "bfloat16": 5000}
# In an array of doubles, rounding reaches this share of the tolerance of a typical element.
_REACH_OF_A_DOUBLE = 1e-3
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:(True|False)_|(?:u?int|float)[0-9]+\(([^()]*)\)|(?:str|bytes)_\((b?'[^'\n]*')\))")


def without_wrappers(text: str) -> str:
    """For what is known only by its text: NumPy 2 shows np.float64(1.5) where NumPy 1 showed 1.5."""
    return _NUMPY_SCALAR.sub(lambda scalar: "".join(scalar.groups("")), text)


class Describer:
    """With `looks_inside`, an object of an unknown class is its attributes. Otherwise it is its `repr`."""

    def __init__(self, looks_inside: bool = False) -> None:
        self.looks_inside = looks_inside
        self.met_unknown = self.is_cut = False
        self._room = _MOST_PARTS // 20 if looks_inside else _MOST_PARTS

    def text(self, value: Any, depth: int = 0) -> str:
        self._room -= 1
        if self._room < 0 or depth > _DEEPEST:
            self.is_cut = True
            return _summary([value])
        try:
            known = _scalar(value) or self._array_like(value, depth + 1) or self._container(value, depth + 1)
        except Exception:  # A tensor with no data, or a subclass that refuses.
            known = None
        return known or self._unknown(value, depth + 1)

    def _unknown(self, value: Any, depth: int) -> str:
        self.met_unknown = True
        try:
            inside = vars(value) if self.looks_inside and hasattr(value, "__dict__") else None
            return self.text(inside, depth) if inside else without_wrappers(repr(value))
        except Exception as error:
            return "<repr raises {}>".format(type(error).__name__)

    def _each(self, values: Iterable[Any], depth: int) -> List[str]:
        """As many as there is room for, and then one summary of the rest."""
        waiting, texts = iter(values), []
        for value in waiting:
            texts.append(self.text(value, depth))
            if len(texts) >= _MOST_ELEMENTS or self._room <= 0:
                rest = list(islice(waiting, _MOST_SUMMED))
                return texts + ([_summary(rest)] if rest else [])
        return texts

    def _container(self, value: Any, depth: int) -> Optional[str]:
        if hasattr(value, "__dataclass_fields__") and not isinstance(value, (type, Mapping)):
            fields = value.__dataclass_fields__.values()
            value = {field.name: getattr(value, field.name) for field in fields if field.repr}
        if isinstance(value, Mapping) and _is_plain_mapping(value):
            entries = sorted(((_name(key), held) for key, held in value.items()), key=lambda entry: entry[0])
            texts = self._each((held for _, held in entries), depth)
            return "{\n" + "".join("{}: {}\n".format(name, text) for (name, _), text in zip(entries, texts)) + "}"
        if isinstance(value, (list, KeysView, ValuesView, ItemsView)):
            return "[{}]".format(", ".join(self._each(value, depth)))
        if isinstance(value, (set, frozenset)):
            return "set({})".format(", ".join(self._each(sorted(value, key=_name), depth)))
        return "({})".format(", ".join(self._each(value, depth))) if isinstance(value, tuple) else None

    def _array_like(self, value: Any, depth: int) -> Optional[str]:
        if _is(value, "numpy", "ndarray"):
            return self.array(str(value.dtype), value.shape, value.flatten(), depth)
        if _is(value, "numpy", "void"):
            return self.text(value.item(), depth)
        if _is(value, "torch", "Tensor"):
            dense = value.detach().cpu().to_dense() if value.is_sparse else value.detach().cpu()
            return self.array(str(value.dtype).rpartition(".")[2], value.shape, dense.reshape(-1), depth)
        if _is(value, "jax", "Array") or _is(value, "tensorflow", "Tensor"):
            return self.text(sys.modules["numpy"].asarray(value), depth)
        if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
            cells = value.tocsr().sorted_indices().tocoo()
            return "sparse {} ".format(value.shape) + self.text((cells.row.tolist(), cells.col.tolist(), cells.data))
        return self._pandas(value, depth) or self._other_frame(value, depth)

    def _pandas(self, value: Any, depth: int) -> Optional[str]:
        if _is(value, "pandas", "DataFrame"):
            columns = (value.iloc[:, nth] for nth in range(min(value.shape[1], _MOST_ELEMENTS)))
            lines = [self._column(column, column.name, depth) for column in columns]
            return "\n".join(["frame {}".format(value.shape), self.text(value.index, depth), *lines])
        if _is(value, "pandas", "Series"):
            return "series\n{}\n{}".format(self.text(value.index, depth), self._column(value, value.name, depth))
        if _is(value, "pandas", "Categorical"):
            return self._column(value, None, depth)
        if _is(value, "pandas", "Index"):
            return "index " + self._column(value, list(value.names), depth)
        return None

    def _column(self, column: Any, name: Any, depth: int) -> str:
        is_numeric = _is(column.dtype, "numpy", "dtype") and column.dtype.kind in "biuf"
        flat = column.values if is_numeric else column.tolist()
        dtype = str(column.dtype)
        if dtype == "category":
            dtype += " " + self.text((column.dtype.categories.tolist(), column.dtype.ordered), depth)
        return "{}: {}".format(self.text(name, depth), self.array(dtype, (len(column),), flat, depth))

    def _other_frame(self, value: Any, depth: int) -> Optional[str]:
        if _is(value, "xarray", "DataArray") or _is(value, "xarray", "Dataset"):
            variables = dict(value.variables if _is(value, "xarray", "Dataset") else value.coords)
            variables.update({} if _is(value, "xarray", "Dataset") else {value.name: value})
            held = {name: (each.dims, each.values, dict(each.attrs)) for name, each in variables.items()}
            return "labelled " + self.text((held, dict(value.attrs)), depth)
        if _is(value, "polars", "DataFrame"):
            return "\n".join(["frame {}".format(value.shape), *self._each(value.get_columns(), depth)])
        if _is(value, "polars", "Series"):
            dtype = str(value.dtype).lower().replace("utf8", "string")
            return "{}: {}".format(value.name, self.array(dtype, (len(value),), value.to_list(), depth))
        if _is(value, "pyarrow", "Table"):
            columns = zip(value.column_names, value.columns)
            return "frame " + self.text([(name, str(each.type), each.to_pylist()) for name, each in columns], depth)
        return None

    def array(self, dtype: str, shape: Iterable[int], flat: Any, depth: int) -> str:
        head, is_float = "{} {} ".format(dtype, tuple(shape)), dtype.startswith(("float", "bfloat"))
        is_list = isinstance(flat, list)
        if len(flat) > _MOST_ELEMENTS and not is_list and (is_float or dtype.startswith(("int", "uint", "bool"))):
            return head + _by_blocks(flat, _COARSER.get(dtype, 1) if is_float else 0)
        elements = flat if is_list else flat[:_MOST_SUMMED].tolist()
        sizes = [abs(each) for each in elements if isinstance(each, (float, complex)) and abs(each) < math.inf]
        if not sizes or len(elements) > _MOST_ELEMENTS or not (is_float or dtype.startswith("complex")):
            return head + self.text(elements, depth)
        # An element near zero is as uncertain as its typical neighbour.
        typical, coarser = sorted(sizes)[len(sizes) // 2], _COARSER.get(dtype, 1)
        typical *= _REACH_OF_A_DOUBLE if coarser == 1 else 1
        return head + "[{}]".format(", ".join(_scaled(each, typical, coarser) for each in elements))


def _is(value: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(value, kind)


def _is_plain_mapping(value: Any) -> bool:
    """Reading another kind may load every entry from a disk or a server."""
    return isinstance(value, dict) or isinstance(getattr(value, "data", None), dict)


def _scalar(value: Any) -> Optional[str]:
    if _is(value, "numpy", "floating"):
        return _scaled(float(value), 0, _COARSER.get(str(value.dtype), 1))
    if _is(value, "numpy", "generic") and value.dtype.kind in "biucSU":
        value = value.item()
    if _is(value, "numpy", "generic") and value.dtype.kind in "mM":
        return "{} {}".format(value.dtype, value)
    if isinstance(value, type):  # The module that defines a class is its library's own business.
        return "class {}.{}".format(str(value.__module__).partition(".")[0], value.__name__.rstrip("_"))
    if value is None or isinstance(value, (bool, bytes)):
        return repr(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, str):
        return '"' + str.__str__(value).replace("\r\n", "\\r\n") + '"'
    if not isinstance(value, (int, float, complex)):
        return None
    return repr(int(value)) if isinstance(value, numbers.Integral) else _scaled(value, 0, 1)


def _scaled(number: Any, typical: float, coarser: int) -> str:
    if isinstance(number, complex):
        return "complex({}, {})".format(*(_scaled(each, abs(number), coarser) for each in (number.real, number.imag)))
    if not isinstance(number, float):
        return repr(number)
    scale = max(abs(number), typical) * coarser
    suffix = "±{:.0e}".format(scale if abs(number) < scale < math.inf else 0)
    return float.__repr__(number) + suffix * (abs(number) < math.inf)


def _name(key: Any) -> str:
    return _scalar(key) or Describer().text(key)


def _summary(values: List[Any]) -> str:
    """The floats in them by their sum, and the other plain values by a digest."""
    total, squares, digest, count = 0.0, 0.0, 0, 0
    while values and count < _MOST_SUMMED:
        value, count = values.pop(), count + 1
        if isinstance(value, float) and abs(value) < 1e150:
            total, squares = total + value, squares + value * value
        elif type(value) in (list, tuple, dict):
            values.extend(
                islice(value.items() if isinstance(value, dict) else value, max(_MOST_SUMMED - len(values), 0))
            )
        else:
            digest = zlib.crc32((_scalar(value) or "").encode("utf-8", "replace"), digest)
    return "... sum {}, digest x{:08x}".format(_scaled(total, squares**0.5, 1), digest)


def _by_blocks(flat: Any, coarser: int) -> str:
    """Two sums of each stretch, of which one depends on the order. So every element counts."""
    step, lines = -(-len(flat) // _BLOCKS), [""]
    for start in range(0, len(flat), step):
        block = flat[start : start + step]
        wide = block.double() if hasattr(block, "double") else block.astype("float64")
        finite = wide[abs(wide) < math.inf]
        total, running, size = float(finite.sum()), float(finite.cumsum(0).sum()), float((finite**2).sum()) ** 0.5
        sums = [_scaled(each, size, coarser) for each in (total, running / step)] if coarser else [total, running]
        told = "elements {} to {}: sum {}, weighted sum {}, {} not finite"
        shown = sums if coarser else map("{:.0f}".format, sums)
        lines.append(told.format(start, start + len(wide) - 1, *shown, len(wide) - len(finite)))
    return "\n".join(lines)
