import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnx
import pytest

from blocks.runner import run_network
from datamodules.errors import InputError
from experiments.commands.export_versions import Exporter
from experiments.inference import runtimes
from experiments.inference.runtimes import cores, onnxruntime_runtime, open_model, openvino_runtime

RUNTIMES = "onnxruntime", "openvino"


@pytest.fixture(scope="module")
def network(lively):
    return lively(kind="segmenter", architecture="overflight")


@pytest.fixture(scope="module")
def file(network, card, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.onnx"
    path.write_bytes(Exporter(network, card).float32().content)
    return path


def assert_alike(given, wanted):
    assert list(given) == list(wanted)
    for name, output in wanted.items():
        # bf16, which OpenVINO prefers, is a hundred times further off.
        np.testing.assert_allclose(given[name], output, atol=0.05 if name == "boxes" else 3e-4)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_runtime_gives_what_torch_gives_by_each_of_its_paths(runtime, file, network, card, images, monkeypatch):
    monkeypatch.setattr(onnxruntime_runtime, "usable_cores", lambda: 2)
    monkeypatch.setattr(runtimes, "load_openvino", partial(openvino_runtime.load_openvino, fix_after=3))
    run, read = open_model(file, task="nest", device="cpu", runtime=runtime)
    assert read == card
    batches = [images, images[:1, :64], images[::-1], images[:, ::-1]]
    with ThreadPoolExecutor(2) as pool:
        for batch, given in zip(batches, list(pool.map(run, batches)), strict=True):
            assert_alike(given, run_network(network, batch.copy()))


def test_cuda_gives_what_the_cpu_gives(file, network, images):
    if onnxruntime_runtime.CUDA not in onnxruntime_runtime.import_onnxruntime().get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    assert_alike(open_model(file, device="cuda")[0](images), run_network(network, images))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_running_needs_no_torch_and_leaves_no_telemetry_trace(runtime, file, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx"]))
import os, numpy
from experiments.inference import runtimes
from experiments.inference.runtimes import open_model
open_model(sys.argv[1], runtime="{runtime}")[0](numpy.zeros((1, 64, 64, 3), "uint8"))
assert sys.modules.get("openvino_telemetry") is None
assert ("onnxruntime" in sys.modules) == (os.environ.get("ORT_DISABLE_TELEMETRY") == "1")
"""
    # OpenVINO's own switch stays on in case ours fails. Its package would then be imported, which is what is tested.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OPENVINO_TELEMETRY_OPTOUT": "1"}
    if runtime == "onnxruntime":  # Stops the import, before the library can load, if the switch is not set by then.
        guard = "lambda event, args: event == 'import' and args[0].startswith('onnxruntime')"
        script = f"import os, sys; sys.addaudithook({guard} and os.environ['ORT_DISABLE_TELEMETRY'])" + script
    subprocess.run([sys.executable, "-c", script, file], env=environment, check=True)
    assert not list(tmp_path.iterdir())


def with_metadata(content, **changes):
    model = onnx.load_from_string(content)
    entries = {entry.key: entry.value for entry in model.metadata_props}
    entries |= {f"overflight.{key}": value for key, value in changes.items()}
    onnx.helper.set_model_props(model, {key: value for key, value in entries.items() if value is not None})
    return model.SerializeToString()


def flipped(content):
    return content[:1_000_000] + bytes([content[1_000_000] ^ 1]) + content[1_000_001:]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: b"<html>Not found</html>", "damaged"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: flipped(content), "damaged"),
        (lambda content: with_metadata(content, card="[1]"), "damaged"),
        (lambda content: with_metadata(content, format=None), "not written by Overflight"),
        (lambda content: with_metadata(content, format="2", card="?"), "later Overflight"),
    ],
)
def test_a_bad_file_is_refused(spoil, message, file, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(spoil(file.read_bytes()))
    with pytest.raises(InputError, match=message):
        open_model(tmp_path / "bad.onnx")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_graph_changed_on_purpose_is_left_to_the_runtime(runtime, file, tmp_path):
    model = onnx.load_from_string(with_metadata(file.read_bytes(), crc32=None))
    model.graph.name = "changed"
    onnx.save(model, tmp_path / "changed.onnx")
    open_model(tmp_path / "changed.onnx", runtime=runtime)
    model.graph.node[-1].op_type = "Unheard"
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.raises(InputError, match="cannot load"):
        open_model(tmp_path / "changed.onnx", runtime=runtime)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "crater"}, "is a nest model"),
        ({"device": "mps"}, "--device mps cannot"),
        ({"device": "cuda:99"}, "--device cuda:99 cannot"),
        ({"device": "gpu:99", "runtime": "openvino"}, "finds only: cpu"),
        ({"runtime": "tensorrt"}, "no runtime named"),
    ],
)
def test_a_wrong_option_is_refused(options, message, file):
    with pytest.raises(InputError, match=message):
        open_model(file, **options)


@pytest.mark.parametrize(
    ("files", "asked", "wanted"),
    [
        ({}, "", 8),
        ({}, "3", 3),
        ({f"cpu{cpu}/topology/thread_siblings_list": f"{cpu % 4},{cpu % 4 + 4}" for cpu in range(8)}, "", 4),
        ({"cpu.max": "150000 100000"}, "16", 2),
        ({"own": "0::/jobs/7\n", "jobs/7/cpu.max": "max 100000", "jobs/cpu.max": "300000 100000"}, "", 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, "", 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "", 8),
    ],
)
def test_threads_follow_affinity_and_quota(files, asked, wanted, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name, path in ("CGROUPS", tmp_path), ("CPUS", tmp_path), ("OWN_CGROUP", tmp_path / "own"):
        monkeypatch.setattr(cores, name, path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert cores.usable_cores() == wanted


def test_ctrl_c_still_works_after_two_openvino_models_were_dropped_oldest_first(file):
    program = """
import gc, signal, sys
from experiments.inference.runtimes import open_model

older, newer = (open_model(sys.argv[1], runtime="openvino") for _ in range(2))
del older
gc.collect()
del newer
gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    done = subprocess.run([sys.executable, "-c", program, file], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "handled\n"), done.stderr
