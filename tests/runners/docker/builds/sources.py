"""Sources whose build runs a test's code, and needs no other package."""

import io
import tarfile

from tests.loopback_index import Upload, wheel_files

_BACKEND = """
import os, zipfile
NOTE = None
{code}
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(os.path.join(folder, {wheel!r}), "w") as archive:
        for path, text in {files!r}.items():
            archive.writestr(path, text or "NOTE = %r" % (NOTE,))
    return {wheel!r}
"""


def source(name, code="", version="1.0", build_needs=(), requires=()):
    """The files of a project. What `code` leaves in NOTE becomes the built module's NOTE."""
    files = wheel_files(name, version, {f"{name}.py": ""}, requires)
    system = f'[build-system]\nrequires = {list(build_needs)}\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    backend = _BACKEND.format(code=code, wheel=f"{name}-{version}-py3-none-any.whl", files=files)
    return {"pyproject.toml": system, "backend.py": backend}


def publish(index, name, files, version="1.0"):
    """Uploads them as an sdist, and gives its address."""
    buffer, stem = io.BytesIO(), f"{name}-{version}"
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{stem}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    index.uploads.setdefault(name, []).append(Upload(f"{stem}.tar.gz", buffer.getvalue(), "2022-06-01", False, None))
    return f"{index.root}/files/{stem}.tar.gz"
