"""What every command does with its options and its output."""

import io
import sys
from pathlib import Path

import pytest
import torch
import yaml

from datamodules import InputError
from experiments.cli import main
from experiments.inference.runtimes.torch_runtime import choose_device


def test_text_that_the_output_cannot_show_stops_nothing(scenes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
        with pytest.raises(SystemExit, match="0"):
            main("nest", ["fit", "--help"])
        assert main("nest", ["check", "--data.root", str(scenes["nest"]), "--json", str(tmp_path / "巢.json")]) == 0
        assert rb"\u221aN" in printed.getvalue() and rb"\u5de2.json" in printed.getvalue()


def test_a_group_of_options_may_come_from_a_file(cli, scenes):
    groups = {"data": {"root": str(scenes["nest"])}, "model": {"pretrained": False}, "trainer": {"max_steps": 1}}
    for name, options in (groups | {"other": {"root": "absent"}}).items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump(options))
    assert cli("nest", "check", "--data", "data.yaml")[0] == 0
    files = [f"--{name}={name}.yaml" for name in groups]
    assert cli("nest", "fit", *files, "--data.image_size", 64, "--run_dir", "run")[0] == 0
    config = yaml.safe_load(Path("run/config.yaml").read_bytes())
    assert all(options.items() <= config[name].items() for name, options in groups.items())
    for words in ["robustness"], ["export", "--out", "a.onnx"]:
        status, printed = cli("nest", *words, "--weights", "run/best.ckpt", "--data", "other.yaml")
        assert status == 2 and "absent" in printed
        status, printed = cli("nest", *words, "--weights", "run/best.ckpt", "--data.split_seed", 5)
        assert status == 2 and "--data.split_seed would split the checkpoint's own set anew" in printed


def test_a_gpu_that_is_counted_but_cannot_compute_is_refused_by_default_too(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(InputError, match="--device cuda cannot be used: CUDA error: no kernel image"):
        choose_device(None)
