"""A library whose second release breaks, and a job that uses it."""

LIBRARY = """
def parse(text):
    if VERSION != "1.0" and "-" in text:
        raise ValueError("cannot parse " + text)
    return text
def save(text, path):
    import ctypes
    parse(text)
    assert ctypes.CDLL(None).close(ctypes.CDLL(None).creat(str(path).encode(), 0o644)) == 0
def load(path):
    with open(path) as file:
        return parse(file.read())
def keep(text, path):
    with open(path, "w") as file:
        assert path.startswith("out/")
        file.write(parse(text))
def stamped():
    import ctypes
    assert ctypes.CDLL(None).access(b"stamp.bin", 0) == 0
    parse("a-b")
def total(numbers):
    return sum(numbers) + (VERSION != "1.0")
"""
SCRIPT = """
import shrinkee, shrinkee_extra
from names import names
def main():
    for name in names():
        print(shrinkee.parse(name))
main()
"""
