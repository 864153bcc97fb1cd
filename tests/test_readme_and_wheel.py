import re
import shutil
import subprocess
import sys
import zipfile
from functools import partialmethod
from pathlib import Path

import lightning
import timm

REPO = Path(__file__).parents[1]
PACKAGES = {"blocks", "callbacks", "datamodules", "experiments", "lightning_modules"}


def test_the_readme_code_runs(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(scenes["nest"], "photos")
    shutil.copy(min(Path("photos").rglob("*.jpg")), "tower.jpg")
    # As written, but short and with no download.
    create, start = timm.create_model, lightning.Trainer.__init__
    monkeypatch.setattr(timm, "create_model", lambda *args, **options: create(*args, **options | {"pretrained": False}))
    monkeypatch.setattr(lightning.Trainer, "__init__", partialmethod(start, max_steps=2))
    blocks = re.findall(r"```python\n(.*?)```", (REPO / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    for block in blocks:
        exec(block, names)
    assert names["trainer"].global_step == 2 and names["found"].boxes.shape[1] == 4


def test_the_wheel_holds_the_five_packages_with_their_presets_and_pages(tmp_path):
    source = tmp_path / "source"
    for name in [*PACKAGES, "tests"]:
        shutil.copytree(REPO / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(REPO / name, source)
    expected = {path.relative_to(source).as_posix() for name in PACKAGES for path in (source / name).rglob("*.*")}
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("overflight-*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
