"""What tools print of an environment is read for its names and versions."""

import json

import pytest

from repro.envs.listings.texts import listing_in
from repro.envs.lockfiles.document import Disk
from repro.errors import BadInput

EXPORT = """\
name: train
channels: [conda-forge]
dependencies:
  - openssl=3.2.1=hd590300_0
  - python=3.10.13=hd12c33a_1_cpython
  - tk=8.6.13=noxft_h4845f30_101
  - pip:
      - Toy_Lib==1.10
      - six==1.16.0
prefix: /home/me/envs/train
"""
CONDA_LIST = """\
# packages in environment at /opt/conda:
#
# Name                    Version                   Build  Channel
openssl                   3.2.1                hd590300_0    conda-forge
python                    3.10.13         hd12c33a_1_cpython    conda-forge
six                       1.16.0                   pypi_0    pypi
tk                        8.6.13          noxft_h4845f30_101
toy-lib                   1.10                     pypi_0    pypi
"""
CONDA_EXPORT = """\
# platform: linux-64
openssl=3.2.1=hd590300_0
python=3.10.13=hd12c33a_1_cpython
six=1.16.0=pypi_0
tk=8.6.13=noxft_h4845f30_101
toy-lib=1.10=pypi_0
"""
ROWS = [line.split("=") for line in CONDA_EXPORT.splitlines()[1:]]
CONDA_JSON = json.dumps([{"name": n, "version": v, "build_string": b, "channel": "conda-forge"} for n, v, b in ROWS])
PIPS = {
    "freeze": "six==1.16.0\nToy_Lib==1.10\n",
    "freeze in a terminal": "(venv) me@box:~$ pip freeze\n\x1b[1msix\x1b[0m==1.16.0\n## a note\ntoy.lib===1.10\n",
    "list": "Package Version Editable project location\n------- ------- ---\nsix     1.16.0\nToy_Lib 1.10 /src/toy\n\n"
    "[notice] A new release of pip is available: 23.0 -> 24.0\n",
    "list in PowerShell": "(app) PS D:\\My Code> pip list\nPackage Version\n------- -------\n-ip 21.0\nsix 1.16.0\n"
    "toy-lib 1.10\n\nBuilt with: pyinstaller app.py\n",
    "list twice": "Package Version\n------- -------\nsix 1.16.0\ntoy-lib 1.10\n" * 2,
    "freeze in a comment": "```text\nme@box ~ % pip freeze\nsix==1.16.0\ntoy-lib==1.10\nme@box ~ %\n```\n",
    "freeze with what an uninstall left": "==\n-orch==2.0.1\nsix==1.16.0\n~umpy==1.26.4\ntoy-lib==1.10\n",
    "list with no header": "six      1.16.0\ntoy-lib  1.10\n",
    "old list": "six (1.16.0)\ntoy-lib (1.10)\n",
    "json": '[{"name": "six", "version": "1.16.0"}, {"name": "Toy_Lib", "version": "1.10"}]',
    "paths": "six @ file:///nowhere/six-1.16.0.tar.gz\ntoy-lib @ file:///D:/w/toy_lib-1.10-py3-none-any.whl#sha256=0\n",
}


def read(tmp_path, text, name="side.txt", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return listing_in(Disk().open(tmp_path / name), name)


def versions(listing):
    return {pin.name: pin.version for pin in listing.pins}


@pytest.mark.parametrize("text", [*PIPS.values(), EXPORT, CONDA_LIST, CONDA_EXPORT, CONDA_JSON], ids=[*PIPS, *"abcd"])
def test_every_form_gives_the_same_packages_however_it_was_saved(tmp_path, text):
    for saved, encoding in ((text, "utf-8"), (text.replace("\n", "\r\n"), "utf-16"), (text, "utf-8-sig")):
        assert versions(read(tmp_path, saved, encoding=encoding)) == {"six": "1.16.0", "toy-lib": "1.10"}


@pytest.mark.parametrize("text", [EXPORT, CONDA_LIST, CONDA_EXPORT, CONDA_JSON], ids=list("abcd"))
def test_condas_forms_give_its_packages_and_the_python(tmp_path, text):
    listing = read(tmp_path, text)
    assert listing.python == "3.10.13" and listing.conda.is_whole
    assert [(spec.name, spec.exact, spec.build) for spec in listing.conda.specs] == [
        tuple(row) for row in ROWS if row[2] != "pypi_0"
    ]


@pytest.mark.parametrize(
    ("more", "platform"),
    [
        ("vc=14.3=hcf57466_18", "win"),
        ("libcxx=16.0.6=h4653b0c_0", "osx"),
        ("ld_impl_linux-aarch64=2.40=h2d8_0", "linux-aarch64"),
    ],
)
def test_an_export_shows_its_platform(tmp_path, more, platform):
    assert read(tmp_path, EXPORT.replace("  - tk", f"  - {more}\n  - tk")).conda.platform == platform


@pytest.mark.parametrize(
    "text", ["six>=1\n", "a==1\nsix > 1\n", "-r other.txt\n", "six==1; os_name == 'nt'\n", "dependencies: [numpy]\n"]
)
def test_a_file_that_leaves_something_to_an_installer_is_no_listing(tmp_path, text):
    assert read(tmp_path, text) is None


def test_a_path_of_condas_build_tells_the_day_and_no_version(tmp_path):
    listing = read(tmp_path, "six @ file:///tmp/build/80754af9/six_1644875935023/work\n")
    assert (versions(listing), listing.by_path) == ({"six": ""}, ("six",))
    assert str(listing.built["six"].date()) == "2022-02-14"


def test_a_path_of_rattlers_build_tells_the_day_too(tmp_path):
    listing = read(tmp_path, "six @ file:///home/conda/bld/rattler-build_six_1753199211/work\n")
    assert str(listing.built["six"].date()) == "2025-07-22"


@pytest.mark.parametrize("line", ["Python 3.9.18", "# python 3.9.18", "python==3.9.18"])
@pytest.mark.parametrize("form", ["freeze", "list", "list with no header"])
def test_a_line_may_name_the_python(tmp_path, line, form):
    listing = read(tmp_path, f"{line}\n{PIPS[form]}")
    assert (listing.python, versions(listing)) == ("3.9.18", {"six": "1.16.0", "toy-lib": "1.10"})


def test_a_vendored_copy_that_weights_and_biases_lists_comes_second(tmp_path):
    assert versions(read(tmp_path, "zipp==3.23\nzipp==3.19\nwandb==0.21.0\n")) == {"zipp": "3.23", "wandb": "0.21.0"}


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Package Version\n--- ---\nsix 1.15\n\nPackage Version\n--- ---\nsix 1.16\n", "line 5: a second list starts"),
        ("Package Version Latest Type\n--- --- --- ---\nsix 1.15 1.17 wheel\n", "only the packages that are outdated"),
    ],
)
def test_a_table_that_is_not_one_whole_environment_is_refused(tmp_path, text, why):
    with pytest.raises(BadInput, match=why):
        read(tmp_path, text)


def test_no_login_is_kept(tmp_path):
    freeze = "a @ git+https://me:hunter2@git.invalid/a@1\n-e git+https://hunter2@git.invalid/b@1#egg=b\n"
    export = EXPORT.replace("[conda-forge]", "['https://me:hunter2@conda.invalid/t/hunter2/own']")
    assert "hunter2" not in repr(read(tmp_path, freeze)) + repr(read(tmp_path, export))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("python_env.yaml", "python: 3.10.12\n"),
        ("wandb-metadata.json", '{"python": "CPython 3.10.12", "cuda": "12.1"}'),
    ],
)
def test_a_logged_run_gives_its_python(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read(tmp_path, "six==1.16.0\n", "requirements.txt").python == "3.10.12"
