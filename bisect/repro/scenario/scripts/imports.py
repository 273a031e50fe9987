"""The distribution behind an import, for the names that leave no doubt.

Any other name may be the user's own module, and whatever an index holds under it is a stranger's code.
"""

import re

from repro.scenario.names import WELL_KNOWN, package_name

_SAME_NAME = """aiofiles aiohttp albumentations alembic altair anyio arrow astropy attrs babel bokeh boto3 botocore
bottleneck cachetools catboost cattrs celery certifi cffi cftime chardet charset_normalizer click cloudpickle colorama
cryptography cvxpy cython dask dill distributed django docutils duckdb equinox faker fastparquet filelock fsspec ftfy
gensim geopandas gradio gymnasium h5netcdf h5py html5lib httpx hypothesis idna imageio importlib_metadata ipywidgets
itsdangerous joblib jsonschema kornia loguru lxml markdown markupsafe marshmallow more_itertools mpmath msgpack
narwhals netCDF4 numexpr omegaconf openai openpyxl optax optuna orjson patsy pendulum pint platformdirs plotly
pydantic_core pydantic_settings pygments pymongo pyparsing pyproj pytz redis regex rich seaborn shapely six sqlalchemy
starlette statsmodels sympy tabulate tenacity threadpoolctl tifffile toml tomli tomlkit toolz tornado trio typer
typing_extensions tzdata ujson urllib3 uvicorn websockets wrapt xlrd xlsxwriter xmltodict zarr"""
_OTHER_NAME = {
    "attr": "attrs",
    "cv2": "opencv-python-headless",  # The other build needs a display's libraries.
    "Bio": "biopython",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "google.protobuf": "protobuf",
    "grpc": "grpcio",
    "hydra": "hydra-core",
    "imblearn": "imbalanced-learn",
    "IPython": "ipython",
    "jwt": "pyjwt",
    "mpl_toolkits": "matplotlib",
    "OpenSSL": "pyopenssl",
    "pkg_resources": "setuptools",
    "pylab": "matplotlib",
    "pywt": "pywavelets",
    "rest_framework": "djangorestframework",
    "ruamel.yaml": "ruamel-yaml",
    "serial": "pyserial",
    "zmq": "pyzmq",
}
_KNOWN = {name: package_name(name) for name in re.findall(r"\S+", _SAME_NAME)} | _OTHER_NAME
# Reports call packages by these, but nothing that they install can be imported so.
_NOT_MODULES = ("pytorch", "pytorch_cpu", "pytorch_gpu", "transformer", "hf_hub", "pillow", "pyyaml", "protobuf")


def distribution_of(module: str) -> str | None:
    top, *rest = module.split(".")
    if known := _KNOWN.get(".".join([top, *rest[:1]])) or _KNOWN.get(top):
        return known
    is_spelt_right = (top.islower() or top in ("PIL", "tensorboardX")) and top not in _NOT_MODULES
    is_spelt_right = is_spelt_right and not top.startswith(("scikit", "opencv", "python_", "beautiful", "google"))
    return package_name(top) if is_spelt_right and package_name(top) in WELL_KNOWN else None
