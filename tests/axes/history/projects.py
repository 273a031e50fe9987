"""Small projects: PROJECTS in each style that is laid out without a build, and BUILT for the other backends."""

INIT = '"""Demo."""\n__version__ = "1.2.0"\n'
PACKAGE = {
    "demo/__init__.py": INIT,
    "demo/sub/__init__.py": "",
    "demo/sub/table.json": "{}",
    "demo/loose/module.py": "",
    "demo/data/words.txt": "a",
    "demo/py.typed": "",
}
BESIDE = {"README.md": "Demo", "tests/__init__.py": "", "tests/test_demo.py": "", "docs/conf.py": ""}
FLAT = PACKAGE | BESIDE
SRC = {f"src/{path}": text for path, text in PACKAGE.items()} | BESIDE
STANDARD = """
[project]
name = "demo"
description = "Demo"
requires-python = ">=3.7"
dependencies = ["six>=1", "tomli; python_version < '3.11'"]
optional-dependencies = {Fast_Path = ["regex; os_name == 'posix' or os_name == 'nt'"]}
scripts = {demo = "demo:main"}
entry-points = {"demo.plugins" = {one = "demo.sub"}}
"""
FIXED, DYNAMIC = STANDARD + 'version = "1.2.0"\n', STANDARD + 'dynamic = ["version"]\n'


def built_with(backend, *tools):
    return f'[build-system]\nrequires = {list(tools)}\nbuild-backend = "{backend}"\n'


SETUPTOOLS = built_with("setuptools.build_meta", "setuptools")
PROJECTS = {
    "setup.py that reads files": SRC
    | {
        "requirements.txt": "six>=1  # why\n\ntomli; python_version < '3.11'\n",
        "setup.py": """
import os, pathlib, re
from setuptools import Command, find_packages, setup
here = pathlib.Path(__file__).parent
class Tidy(Command):
    user_options = []
print("noise")
setup(
    name="Demo",
    version=re.search(r'__version__ = "(.*)"', (here / "src/demo/__init__.py").read_text())[1],
    long_description=open("README.md").read(),
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"": ["**/*.json"]},
    install_requires=open(os.path.join(here, "requirements.txt")).read(),
    extras_require={"fast": ["regex"], ":os_name == 'nt'": "colorama"},
    entry_points={"console_scripts": ["demo=demo:main"], "demo.plugins": "one = demo.sub"},
    cmdclass={"tidy": Tidy},
)
""",
    },
    "setup.py that imports its package": FLAT
    | {
        "bin/tool": "#!/bin/sh\n",
        "extra.py": "",
        "MANIFEST.in": "graft demo\nglobal-exclude *.json\n",
        "setup.py": """
import glob, setuptools
from demo import __version__
setuptools.setup(name="demo", version=__version__, packages=setuptools.find_packages(exclude=["tests*"]),
    py_modules=["extra"], include_package_data=True, scripts=glob.glob("bin/*"),
    entry_points="[console_scripts]\\ndemo = demo:main")
""",
    },
    "setup.cfg": SRC
    | {
        "setup.py": "from setuptools import setup\nsetup()\n",
        "setup.cfg": """
[metadata]
name = demo
version = attr: demo.__version__
[options]
package_dir =
    =src
packages = find:
python_requires = >=3.7
install_requires =
    six>=1
    tomli; python_version < "3.11"
[options.packages.find]
where = src
[options.package_data]
demo = data/*.txt
[options.extras_require]
fast = regex
[options.entry_points]
console_scripts =
    demo = demo:main
""",
    },
    "setuptools, discovered in src": SRC | {"pyproject.toml": SETUPTOOLS + FIXED},
    "setuptools, discovered at the top": FLAT
    | {"pyproject.toml": FIXED, "MANIFEST.in": "recursive-include demo *.txt"},
    "setuptools, configured": SRC
    | {
        "pyproject.toml": SETUPTOOLS
        + DYNAMIC
        + """
[tool.setuptools]
dynamic.version.attr = "demo.__version__"
packages.find = {where = ["src"], namespaces = false}
package-data = {"*" = ["*.json", "data/*"]}
exclude-package-data = {demo = ["*.txt"]}
""",
    },
    "setuptools-scm": SRC
    | {
        "pyproject.toml": built_with("setuptools.build_meta", "setuptools", "setuptools-scm")
        + DYNAMIC
        + "[tool.setuptools_scm]\n"
    },
}
BUILT = {
    "flit": FLAT | {"pyproject.toml": built_with("flit_core.buildapi", "flit_core<4") + DYNAMIC},
    "flit, old table": FLAT
    | {
        "pyproject.toml": built_with("flit_core.buildapi", "flit_core<4")
        + '[tool.flit.metadata]\nmodule = "demo"\nauthor = "test"\nrequires = ["six"]\n'
    },
    "hatch": SRC
    | {
        "pyproject.toml": built_with("hatchling.build", "hatchling")
        + DYNAMIC
        + '[tool.hatch]\nversion.path = "src/demo/__init__.py"\nbuild.targets.wheel.packages = ["src/demo"]\n'
    },
    "poetry": FLAT
    | {
        "pyproject.toml": built_with("poetry.core.masonry.api", "poetry-core")
        + """
[tool.poetry]
name = "demo"
version = "1.2.0"
description = ""
authors = []
extras.fast = ["regex"]
scripts.demo = "demo:main"
[tool.poetry.dependencies]
python = "^3.7"
six = "^1.2"
idna = "~3.1.2"
attrs = "^0.2.3"
tomli = {version = ">=1, <3", python = "<3.11"}
regex = {version = "*", optional = true}
"""
    },
    "hatch-vcs": SRC
    | {
        "pyproject.toml": built_with("hatchling.build", "hatchling", "hatch-vcs")
        + DYNAMIC
        + '[tool.hatch]\nversion.source = "vcs"\n'
    },
    "pdm": SRC | {"pyproject.toml": built_with("pdm.backend", "pdm-backend") + FIXED},
    "uv": SRC | {"pyproject.toml": built_with("uv_build", "uv_build") + FIXED},
}
