import threading

import pytest

# No machine has it installed, so it has to be fetched.
ABSENT = "3.9.0"
SEARCH = ("bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--bad", "1.2", "--python", ABSENT)


@pytest.fixture
def search(repro, index):
    """Runs a search whose Python never arrives: the channel waits for what the test names, and then gives up."""

    def run(*awaited):
        arrived = threading.Event()

        def meddle(handler):
            if all(any(name in path for path in index.requests) for name in awaited):
                arrived.set()
            if handler.path.startswith("/conda"):
                arrived.wait(60)
                arrived.set()
            return False

        index.meddle = meddle
        repro.write("check.py", "import widget")
        return repro(*SEARCH, env={"REPRO_CONDA_CHANNEL": f"{index.root}/conda"})

    return run


def test_both_ends_and_what_they_need_download_while_the_python_is_fetched(search, index):
    index.add("gadget", "1.0", tag="cp39-none-any")
    index.add("gadget", "1.0", tag="cp311-none-any")
    index.series("widget", ["", "", ""], requires=["gadget"])
    wheels = "/files/widget-1.0-py3", "/files/widget-1.2-py3", "/files/gadget-1.0-cp39"
    assert f"Python {ABSENT}" in search(*wheels).err
    assert [wheel for wheel in wheels if not any(path.startswith(wheel) for path in index.requests)] == []


def test_nothing_is_built_before_its_python_has_arrived(search, index, repro):
    index.add("gadget", "1.0", sdist=True)
    index.series("widget", ["", "", ""], requires=["gadget"])
    assert f"Python {ABSENT}" in search("/simple/gadget").err
    assert not any("gadget-1.0.tar.gz" in path for path in index.requests)
