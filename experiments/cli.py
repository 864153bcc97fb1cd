"""Finds the command, and turns a user's mistake into a message. Imports nothing heavy until a command is named."""

import argparse
import gc
import io
import logging
import os
import sys
import textwrap
from importlib import import_module
from types import ModuleType

from blocks.errors import NetworkError
from datamodules.errors import InputError

TASKS = {
    "nest": "Find birds' nests on power lines.",
    "crater": "Segment and count lunar craters.",
    "bridge": "Find bridges, and other objects, in satellite images.",
}
COMMANDS = {
    "fit": "Train on a folder of labelled images, or with none on generated scenes.",
    "validate": "Score a checkpoint on the validation split.",
    "test": "Score a checkpoint on the test split.",
    "predict": "Run a model on an image or a folder.",
    "check": "Read a data set as fit would, and say what was found.",
    "prune": "Train narrower and depthwise networks, and choose one.",
    "export": "Write a checkpoint as one ONNX file, in float32 or int8.",
    "sweep": "Search for better settings, or run one of the papers' grids.",
    "dashboard": "Save a ready-made Weights & Biases dashboard.",
    "robustness": "Score models under blur, noise, light, rotation, occlusion and cloud.",
}
OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "bad_alloc",
    "could not create a primitive",
)


def overflight() -> int:
    """`overflight <task> <command>`."""
    task = _choose("overflight", "Small, fast vision models for pictures from above.", "task", TASKS, sys.argv[1:])
    return main(task, sys.argv[2:])


def main(task: str, argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    command = _choose(f"overflight {task}", TASKS[task], "command", COMMANDS, argv)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    _speak_plainly()
    try:
        return _load(command).main(task, argv[1:])
    except (InputError, NetworkError) as error:
        return _refuse(str(error))
    except ModuleNotFoundError as error:  # The small install has only what `predict` needs.
        return _refuse(f"`{command}` needs {error.name}, which is not installed. Install overflight without --no-deps.")
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not any(sign in str(error) for sign in OUT_OF_MEMORY):
            raise
        options = "--batch_size" if command == "predict" else "--data.batch_size, --data.image_size or --data.cache_gb"
        return _refuse(f"Ran out of memory. Lower {options}.")
    except BrokenPipeError:  # The reader, such as `head`, has left.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def _load(command: str) -> ModuleType:
    gc.disable()  # Importing torch makes a million lasting objects, and searching them for garbage takes a second.
    try:
        return import_module(f"experiments.commands.{command}")
    finally:
        gc.enable()


def _choose(program: str, description: str, kind: str, choices: dict[str, str], argv: list[str]) -> str:
    parser = argparse.ArgumentParser(program, description=description, epilog=f"Each {kind} has its own --help.")
    options = parser.add_subparsers(dest="choice", metavar=kind, required=True)
    for name, summary in choices.items():
        options.add_parser(name, help=summary)
    return parser.parse_args(argv[:1]).choice


def _refuse(message: str) -> int:
    print("error:", textwrap.indent(message, " " * 7).lstrip(), file=sys.stderr)
    return 2


def _speak_plainly() -> None:
    # A Chinese file name, or a minus sign in the help, must not crash a terminal or a pipe that cannot show it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("overflight")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    # Every rank reads the set and builds the network; one says so.
    is_first = all(os.environ.get(name, "0") == "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID"))
    log.setLevel(logging.INFO if is_first else logging.WARNING)
    # timm reports the classifier's weights, which a backbone does not use, as unexpected.
    logging.getLogger("timm").setLevel(logging.ERROR)
