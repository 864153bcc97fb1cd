"""Times every interface on a small and a large generated input, each as a whole process, with its peak memory.

python benchmarks/interfaces.py [--only WORD]

It needs Linux or macOS, and downloads nothing.
"""

import argparse
import re
import tempfile
from pathlib import Path

from timing import ours, whole_process

FIT = "--model.pretrained false --trainer.check_val_every_n_epoch 999 --trainer.max_steps"
LIBRARY = (
    "from experiments import Predictor; import sys; model = Predictor(sys.argv[1]); [model(p) for p in sys.argv[2:]]"
)
NEST, CRATER = "nest_run/best.ckpt", "crater_run/best.ckpt"
FLIGHT = " ".join(f"flight/{number}.jpg" for number in range(100))
TWO_RANKS = "--trainer.accelerator cpu --trainer.devices 2"
CASES = [
    ("--help", "", "nest --help"),
    ("fit --help", "", "nest fit --help"),
    ("check", "40 scenes", "nest check --data.root nest"),
    ("check", "1,000 photos of 1024²", "nest check --data.root large"),
    ("check", "A map of 6,000² with a catalogue", "crater check --data.root map"),
    ("nest fit", "40 scenes, 60 steps", f"nest fit --data.root nest {FIT} 60 --run_dir nest_run"),
    (
        "nest fit",
        "The same, with W&B offline",
        f"nest fit --data.root nest {FIT} 60 --wandb.project p --wandb.mode offline",
    ),
    ("nest fit", "The same, as 30 steps on two ranks", f"nest fit --data.root nest {FIT} 30 {TWO_RANKS}"),
    ("nest fit", "1,000 photos of 1024², 20 steps", f"nest fit --data.root large {FIT} 20 --run_dir large_run"),
    ("crater fit", "40 scenes, 60 steps", f"crater fit --data.root crater {FIT} 60 --run_dir crater_run"),
    ("crater fit", "A map of 6,000², 20 steps", f"crater fit --data.root map {FIT} 20"),
    ("bridge fit", "40 scenes, 20 steps", f"bridge fit --data.root bridge {FIT} 20"),
    ("validate", "8 scenes", f"nest validate --ckpt_path {NEST}"),
    ("test", "1,000 photos of 1024²", f"nest test --ckpt_path {NEST} --data.root large"),
    ("export", "float32", f"nest export --weights {NEST} --out nest.onnx"),
    ("export", "int8, 40 scenes", f"nest export --weights {NEST} --out int8.onnx --int8 true"),
    ("nest predict", "1 photo of 20 MP, checkpoint", f"nest predict --weights {NEST} --source flight/0.jpg --out p1"),
    ("nest predict", "1 photo of 20 MP, ONNX", "nest predict --weights nest.onnx --source flight/0.jpg --out p2"),
    ("nest predict", "100 such photos, checkpoint", f"nest predict --weights {NEST} --source flight --out p3"),
    ("nest predict", "100 such photos, ONNX", "nest predict --weights nest.onnx --source flight --out p4"),
    ("crater predict", "40 scenes, packaged model", "crater predict --source crater --out p5"),
    ("crater predict", "A map of 6,000², packaged model", "crater predict --source map/moon.tif --out p6"),
    ("Predictor", "1 photo of 20 MP, ONNX", "python nest.onnx flight/0.jpg"),
    ("Predictor", "100 such photos, one by one", f"python nest.onnx {FLIGHT}"),
    ("robustness", "8 scenes, 24 conditions", f"nest robustness --weights {NEST} --out r1"),
    (
        "robustness",
        "200 photos, 2 conditions",
        "nest robustness --weights large_run/best.ckpt --corruptions [cloud,blur] --strengths [1] --out r2",
    ),
    ("prune", "40 scenes, 2 rows of 10 steps", f"crater prune --data.root crater --factors [2] {FIT} 10"),
    ("sweep", "40 scenes, 2 trials of 10 steps", f"crater sweep --data.root crater --trials 2 {FIT} 10"),
]


def needed_for(word: str) -> list[tuple[str, str, str]]:
    """The cases with the word in their name, and those that write the models which they read."""
    cases, used = [], ""
    for name, size, command in reversed(CASES):
        if word in name or any(made in used for made in re.findall(r"\w+_run$|\w+\.onnx$", command)):
            cases.insert(0, (name, size, command))
            used += command
    return cases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Time only the interfaces with this in their name.")
    cases = needed_for(parser.parse_args().only)
    with tempfile.TemporaryDirectory() as scratch:
        whole_process([str(Path(__file__).with_name("inputs.py")), "flight", "sets", "map"], Path(scratch))
        print("| Interface | Input | Seconds | Peak MB |\n|---|---|--:|--:|")
        for name, size, command in cases:
            arguments = ["-c", LIBRARY, *command.split()[1:]] if name == "Predictor" else ours(command)
            seconds, megabytes = whole_process(arguments, Path(scratch))
            print(f"| `{name}` | {size} | {seconds:.1f} | {megabytes:,.0f} |", flush=True)
