"""Birds' nests on power lines: `python -m experiments.nest --help`."""

from experiments.cli import main

if __name__ == "__main__":
    raise SystemExit(main("nest"))
