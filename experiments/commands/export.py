"""`export`: write a checkpoint as one ONNX file."""

from functools import partial
from pathlib import Path

from jsonargparse import ArgumentParser

from callbacks.files import check_writable, replacing
from datamodules.errors import InputError
from experiments.cli import COMMANDS
from experiments.inference.runtimes.onnx_file import INPUT, metadata_for
from experiments.inference.runtimes.onnxruntime_runtime import load_onnxruntime


def main(task: str, argv: list[str]) -> int:
    parser = ArgumentParser(prog=f"overflight {task} export", description=COMMANDS["export"])
    parser.add_argument("--weights", required=True, metavar="FILE", help="A checkpoint, such as a run's best.ckpt.")
    parser.add_argument("--out", required=True, metavar="FILE.onnx", help="An earlier file there is replaced.")
    arguments = parser.parse_args(argv)
    weights, out = Path(arguments.weights).expanduser(), Path(arguments.out).expanduser()
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out is {out}; give a file name that ends in .onnx.")
    check_writable(out)
    from onnx.helper import set_model_props

    from blocks.export.tracing import for_any_batch, traced
    from blocks.runner import run_network
    from experiments.commands.export_check import check_agreement
    from lightning_modules.checkpoint import load_network

    network, card = load_network(weights, task)
    model = for_any_batch(traced(network, card.pixels.channels, INPUT), network)
    set_model_props(model, metadata_for(card, model.graph.SerializeToString()))
    content = model.SerializeToString()
    agreement = check_agreement(partial(run_network, network), load_onnxruntime(content, "cpu"), card)
    with replacing(out) as draft:
        draft.write_bytes(content)
    print(f"It agrees with the checkpoint to {agreement.score:.1g} in score. Wrote {out}")
    return 0
