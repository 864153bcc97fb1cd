"""Overflight beside its peers: latency, whole commands, training, and a GPU if there is one.

pip install ".[peers]" && python benchmarks/compare.py [--sets FOLDER [training.py's options]]
"""

import argparse
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", help="The folder of the four real sets. Without it, training is left out.")
    given, for_training = parser.parse_known_args()
    if for_training and not given.sets:
        parser.error(f"{for_training[0]} needs --sets.")
    for script, *arguments in [
        ["latency.py"],
        ["whole_commands.py"],
        *[["training.py", given.sets, *for_training]] * bool(given.sets),
        ["gpu.py"],
    ]:
        print(f"\n## {script}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)
