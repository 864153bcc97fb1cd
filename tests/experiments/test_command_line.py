"""What every command does with its options and its output."""

import io
import sys

import pytest

from experiments.cli import main


def test_text_that_the_output_cannot_show_stops_nothing(scenes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
        with pytest.raises(SystemExit, match="0"):
            main("nest", ["fit", "--help"])
        assert main("nest", ["check", "--data.root", str(scenes["nest"]), "--json", str(tmp_path / "巢.json")]) == 0
        assert rb"\u221aN" in printed.getvalue() and rb"\u5de2.json" in printed.getvalue()
