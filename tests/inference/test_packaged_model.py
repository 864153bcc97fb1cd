import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.inference.predictor import CRATER_MODEL

MOON = Path(__file__).with_name("moon")
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from experiments.cli import main; sys.exit(main('crater'))"


def test_the_packaged_model_finds_real_craters_with_no_weights_and_no_torch(tmp_path):
    command = sys.executable, "-c", WITHOUT_TORCH, "predict", "--source", MOON / "tile.jpg"
    subprocess.run(command, cwd=tmp_path, check=True)
    found = np.loadtxt(tmp_path / "predictions/craters.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
    labelled = np.loadtxt(MOON / "craters.csv", delimiter=",", skiprows=1)
    apart = np.linalg.norm(found[:, None, :2] - labelled[:, :2], axis=2)
    same = (apart < labelled[:, 2] / 4) & (np.abs(np.log(found[:, 2:] / labelled[:, 2])) < np.log(1.5))
    assert same.any(0).mean() > 0.35 and same.any(1).mean() > 0.5
    mask = np.asarray(Image.open(tmp_path / "predictions/masks/tile.png"))
    assert mask[int(found[0, 1]), int(found[0, 0])] == 255 and mask.mean() < 128
    assert CRATER_MODEL.stat().st_size < 6e6
