"""A script whose values are shown, in an interpreter of its own."""

import sys

if __name__ == "__main__":
    __import__("_repro_payload.showing.script").showing.script.main(sys.argv[1:])
