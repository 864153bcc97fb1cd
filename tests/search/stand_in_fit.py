"""A process that leaves `fit`'s files without training. Its score is its `--model.lr`, plus a hundredth of its seed.

plot.json, in the working folder, may give a trial's name a fate: crash, refuse, hang, or interrupt.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

options = dict(word[2:].partition("=")[::2] for word in sys.argv[1:] if word.startswith("--"))
folder = Path(options["run_dir"])
with Path("calls.jsonl").open("a") as calls:
    print(json.dumps({"name": folder.name, "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")} | options), file=calls)
fate = json.loads(Path("plot.json").read_text()).get(folder.name)
if fate == "refuse":
    print("error: The loss turned NaN.\n       Lower --model.lr.")
    sys.exit(2)
if fate == "crash":
    raise RuntimeError("a fault of ours")

score = float(options.get("model.lr", 0.25)) + int(options.get("seed_everything", 0)) / 100
score += float(options.get("data.augment.erasing_p", 0)) * int(options.get("seed_everything", 0)) / 10
folder.mkdir(exist_ok="ckpt_path" in options)
(folder / "config.yaml").write_text(json.dumps({"model": {"lr": float(options.get("model.lr", 0.25))}}))
(folder / "last.ckpt").touch()
(folder / "draft").write_text("step,val_ap\n0,0.99\n" + f"1,\n2,{score}\n" * (2 if fate else 4))
(folder / "draft").replace(folder / "metrics.csv")
if fate == "interrupt":
    os.kill(os.getppid(), signal.SIGTERM)
if fate:
    time.sleep(60)
    sys.exit("Nothing stopped this trial.")
costs = {"parameters": 1000, "megabytes": 1, "gflops": 2, "seconds": 3}
(folder / "summary.json").write_text(json.dumps({"score": score, "val": {"ap": score, "ap50": score}} | costs))
