"""The import that a name stands for by convention, in code that was pasted without its imports."""

import sys

# Where a name has several meanings, the likelier comes first.
_MODULES = {
    "np": "numpy", "npt": "numpy.typing", "ma": "numpy.ma", "pd": "pandas", "tm": "pandas.testing", "xr": "xarray",
    "plt": "matplotlib.pyplot", "mpl": "matplotlib", "sns": "seaborn", "sp": "scipy sympy scipy.sparse",
    "sym": "sympy", "sy": "sympy", "smp": "sympy", "nx": "networkx", "tf": "tensorflow", "jnp": "jax.numpy",
    "pl": "polars pytorch_lightning", "cs": "polars.selectors", "pa": "pyarrow pandera", "pq": "pyarrow.parquet",
    "pc": "pyarrow.compute", "da": "dask.array", "dd": "dask.dataframe", "sm": "statsmodels.api",
    "smf": "statsmodels.formula.api", "gpd": "geopandas", "px": "plotly.express", "go": "plotly.graph_objects",
    "alt": "altair", "sa": "sqlalchemy", "nb": "numba", "xgb": "xgboost", "lgb": "lightgbm", "pp": "pyparsing",
    "nn": "torch.nn", "F": "torch.nn.functional", "dist": "torch.distributed", "optim": "torch.optim",
    "mp": "multiprocessing mpmath", "u": "astropy.units", "ak": "awkward", "sc": "scanpy", "ad": "anndata",
    "hv": "holoviews", "st": "scipy.stats hypothesis.strategies streamlit", "stats": "scipy.stats",
    "sparse": "scipy.sparse", "cv": "cv2", "dt": "datetime", "t": "typing", "ET": "xml.etree.ElementTree",
}  # fmt: skip
_MEMBERS = {
    "typing": "Annotated Any Callable ClassVar Dict Final Generic Iterable Iterator List Literal Mapping NamedTuple "
    "NewType Optional Protocol Sequence Set Tuple Type TypedDict TypeVar Union",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "dataclasses": "dataclass field asdict",
    "datetime": "datetime date timedelta timezone",
    "functools": "partial cached_property lru_cache reduce wraps",
    "pathlib": "Path",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "enum": "Enum IntEnum auto",
    "io": "StringIO BytesIO",
    "copy": "deepcopy",
    "pprint": "pprint",
    "uuid": "UUID uuid4",
    "abc": "ABC abstractmethod",
    "contextlib": "contextmanager",
    "textwrap": "dedent",
    "zoneinfo": "ZoneInfo",
    "PIL": "Image ImageDraw",
}
# What `isympy` defines, and its reports take for granted.
_IN_SYMPY = dict.fromkeys("kmn", "Symbol({!r}, integer=True)") | dict.fromkeys("fgh", "Function({!r})")
_OF_THE_DATETIME_CLASS = ("now", "utcnow", "today", "strptime", "fromisoformat", "fromtimestamp", "combine")


def conventional_symbol(name: str) -> str | None:
    """The line that defines a single letter in a report on SymPy."""
    if len(name) != 1 or not name.islower() or not name.isascii():
        return None
    return f"import sympy; {name} = sympy.{_IN_SYMPY.get(name, 'Symbol({!r})').format(name)}"


def conventional_imports(name: str, attributes: list[str]) -> list[str]:
    """`attributes` are what the code asks of the name, which tells `datetime.now()` from `datetime.date`."""
    found = [f"import {module} as {name}" for module in _MODULES.get(name, "").split() if attributes]
    if name in sys.stdlib_module_names and attributes and not set(attributes) & set(_OF_THE_DATETIME_CLASS):
        found.append(f"import {name}")
    return found + [f"from {module} import {name}" for module, names in _MEMBERS.items() if name in names.split()]
