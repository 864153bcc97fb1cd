"""`predict` on an ONNX file beside Ultralytics and SAHI, each as a whole process, turn by turn.

Our model is trained for a minute, so that it has real findings to merge, write and draw. The peer finds nothing.
"""

import shutil
import statistics
import tempfile
from pathlib import Path

from timing import PEER, SIDE, ours, spread, whole_process

from datamodules.sources.scenes import write_demo

ROUNDS = 3
PHOTO_HEIGHT = 288
"""The least that holds a 3:2 photo: the peer is spared the padding too."""
PREDICT = "bridge predict --weights ours.onnx --out found --source"
JOBS = {
    "100 photos of 20 MP": {
        "Ultralytics YOLO26n": [*PEER, "photos", f"yolo26n-{PHOTO_HEIGHT}.onnx", str(PHOTO_HEIGHT), "flight"],
        "Overflight": ours(f"{PREDICT} flight"),
    },
    "A scene of 10,000²": {
        "SAHI with YOLO26n": [*PEER, "scene", f"yolo26n-{SIDE}.onnx", "scene.tif"],
        "Overflight": ours(f"{PREDICT} scene.tif"),
    },
}


def prepare(folder: Path) -> None:
    write_demo("bridge", folder / "set", 120, size=SIDE)
    fit = "--model.pretrained false --trainer.max_steps 300 --trainer.check_val_every_n_epoch 999 --trainer.devices 1"
    for arguments in (
        [str(Path(__file__).with_name("inputs.py")), "flight", "scene"],
        ours(f"bridge fit --data.root set --run_dir run {fit}"),
        ours("bridge export --weights run/best.ckpt --out ours.onnx"),
        [*PEER, "export", "yolo26n", str(SIDE)],
        [*PEER, "export", "yolo26n", str(PHOTO_HEIGHT)],
    ):
        whole_process(arguments, folder)


def compare(folder: Path) -> None:
    print("| Job | Program | Seconds | Peak MB | Times as fast |\n|---|---|--:|--:|--:|")
    for job, programs in JOBS.items():
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in programs}
        for _ in range(ROUNDS):
            shutil.rmtree(folder / "found", ignore_errors=True)
            for name, arguments in programs.items():
                runs[name].append(whole_process(arguments, folder))
        peers = statistics.median(seconds for seconds, _ in next(iter(runs.values())))
        for name, results in runs.items():
            seconds, megabytes = zip(*results, strict=True)
            ratio = peers / statistics.median(seconds)
            print(f"| {job} | {name} | {spread(seconds)} | {max(megabytes):,.0f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        compare(Path(scratch))
