"""Times every interface on a small and a large generated input, each as a whole process, with its peak memory.

python benchmarks/interfaces.py [--only WORD]

It needs Linux or macOS, and downloads nothing.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from large_set import write_large_set
from PIL import Image

from datamodules.sources.scenes import write_demo

FIT = "--model.pretrained false --trainer.check_val_every_n_epoch 999 --trainer.max_steps"
LIBRARY = (
    "from experiments import Predictor; import sys; model = Predictor(sys.argv[1]); [model(p) for p in sys.argv[2:]]"
)
CASES = [
    ("--help", "", "nest --help"),
    ("fit --help", "", "nest fit --help"),
    ("check", "40 scenes", "nest check --data.root nest"),
    ("check", "1,000 photos of 1024²", "nest check --data.root large"),
    ("nest fit", "40 scenes, 60 steps", f"nest fit --data.root nest {FIT} 60 --run_dir nest_run"),
    ("nest fit", "1,000 photos of 1024², 20 steps", f"nest fit --data.root large {FIT} 20 --run_dir large_run"),
    ("crater fit", "40 scenes, 60 steps", f"crater fit --data.root crater {FIT} 60 --run_dir crater_run"),
    ("crater fit", "6 scenes of 2048², 20 steps", f"crater fit --data.root moon {FIT} 20"),
    ("bridge fit", "40 scenes, 20 steps", f"bridge fit --data.root bridge {FIT} 20"),
    ("validate", "8 scenes", "nest validate --ckpt_path nest_run/best.ckpt"),
    ("test", "1,000 photos of 1024²", "nest test --ckpt_path nest_run/best.ckpt --data.root large"),
    ("nest predict", "1 photo of 20 MP", "nest predict --weights nest_run/best.ckpt --source flight/0.jpg --out p1"),
    ("nest predict", "100 photos of 20 MP", "nest predict --weights nest_run/best.ckpt --source flight --out p2"),
    ("crater predict", "40 scenes", "crater predict --weights crater_run/best.ckpt --source crater --out p3"),
    (
        "crater predict",
        "1 mosaic of 6144²",
        "crater predict --weights crater_run/best.ckpt --source mosaic.png --out p4",
    ),
    ("Predictor", "1 photo of 20 MP", "python nest_run/best.ckpt flight/0.jpg"),
    (
        "Predictor",
        "100 photos of 20 MP",
        "python nest_run/best.ckpt " + " ".join(f"flight/{n}.jpg" for n in range(100)),
    ),
    ("robustness", "8 scenes, 24 conditions", "nest robustness --weights nest_run/best.ckpt --out r1"),
    (
        "robustness",
        "200 photos, 2 conditions",
        "nest robustness --weights large_run/best.ckpt --corruptions [cloud,blur] --strengths [1] --out r2",
    ),
    ("prune", "40 scenes, 2 rows of 10 steps", f"crater prune --data.root crater --factors [2] {FIT} 10"),
]


def write_inputs(folder: Path) -> None:
    for task in "nest", "crater", "bridge":
        write_demo(task, folder / task, 40)
    write_demo("crater", folder / "moon", 6, size=2048)
    write_large_set(folder / "large", 1000)
    (folder / "flight").mkdir()
    Image.open(min((folder / "nest").rglob("*.jpg"))).resize((5472, 3648)).save(folder / "flight/0.jpg", quality=95)
    for number in range(1, 100):
        (folder / f"flight/{number}.jpg").hardlink_to(folder / "flight/0.jpg")
    tiles, mosaic = (
        sorted(p for p in (folder / "crater").rglob("*") if p.suffix in (".jpg", ".png")),
        Image.new("L", (6144, 6144)),
    )
    for number in range(24 * 24):
        mosaic.paste(Image.open(tiles[number % len(tiles)]), (number % 24 * 256, number // 24 * 256))
    mosaic.save(folder / "mosaic.png", compress_level=1)


def measure(command: str, folder: Path) -> tuple[float, float]:
    """Seconds, and the largest process's peak resident megabytes."""
    first, *words = command.split()
    start = ["-c", LIBRARY] if first == "python" else ["-m", f"experiments.{first}"]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *start, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Time only the interfaces with this in their name.")
    parser.add_argument("--write_inputs", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write_inputs:
        raise SystemExit(write_inputs(given.write_inputs))
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, "--write_inputs", scratch], check=True)
        wanted = {name for name, _, _ in CASES if given.only in name}
        used = " ".join(command for name, _, command in CASES if name in wanted)
        needed = [f"--run_dir {run}" for run in re.findall(r"(\w+)/best", used)]
        print("| Interface | Input | Seconds | Peak MB |\n|---|---|--:|--:|")
        for name, size, command in CASES:
            if name in wanted or any(run in command for run in needed):
                seconds, megabytes = measure(command, Path(scratch))
                print(f"| `{name}` | {size} | {seconds:.1f} | {megabytes:,.0f} |", flush=True)
