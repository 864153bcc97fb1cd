"""Bridges, and other objects, in satellite images: `python -m experiments.bridge --help`."""

from experiments.cli import main

if __name__ == "__main__":
    raise SystemExit(main("bridge"))
