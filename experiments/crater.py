"""Lunar craters: `python -m experiments.crater --help`."""

from experiments.cli import main

if __name__ == "__main__":
    raise SystemExit(main("crater"))
