"""Which device `auto` chooses, and which one a resumed run keeps."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import gpusel
from gpusel import DeviceError, InputError
from gpusel.cli import app
from gpusel.compute import devices
from gpusel.compute.devices import Device, choose_device
from gpusel.config.settings import ComputeSettings
from gpusel.execution import executors, memory
from gpusel.results import versions
from gpusel_kernels.backends.numba import NumbaBackend
from tests.helpers import resumption
from tests.helpers.clusters import create_dask_executor, start_cluster
from tests.helpers.resumption import DATASET
from tests.helpers.subprocesses import parse_imported_packages, run_python

OPTIONS = {"device": "auto", "jobs": 1}
run_study = partial(resumption.run_study, **OPTIONS)
interrupt_study = partial(resumption.interrupt_study, **OPTIONS)
resume_study = partial(resumption.resume_study, **OPTIONS)


@pytest.fixture
def gpu(monkeypatch):
    """A device named "cuda" that runs the CPU's kernels, and counts its initialisations."""
    state = SimpleNamespace(is_available=lambda: True, probe_count=0)

    def open_fake_device():
        state.probe_count += 1
        if not state.is_available():
            raise DeviceError(f"CUDA cannot be used: no driver. {devices.CUDA_INSTALL_HINT}")
        return Device("cuda", "fake")

    def initialise_on_cpu(
        self, shared, device, compute, initialise=executors.ThreadExecutor.__init__
    ):
        initialise(self, shared, Device("cpu", ""), compute)
        self.device = device

    monkeypatch.setattr(devices, "open_cuda_device", open_fake_device)
    monkeypatch.setattr(Device, "get_backend", lambda self, threads=1: NumbaBackend(threads))
    monkeypatch.setattr(executors.ThreadExecutor, "__init__", initialise_on_cpu)
    monkeypatch.setattr(memory, "get_available_gpu_bytes", lambda: 1 << 30)
    fake_cupy = SimpleNamespace(__version__="0")  # CuPy may not be installed
    monkeypatch.setattr(versions, "import_module", lambda name: fake_cupy)
    return state


@pytest.fixture
def set_threshold(monkeypatch):
    return lambda seconds: monkeypatch.setattr(devices, "GPU_STARTUP_SECONDS", seconds)


def invoke_command(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("option", "jobs", "cpu_seconds", "expected"),
    [
        ("auto", 1, 2.9, "cpu"),
        ("auto", 1, 3.1, "cuda"),
        ("auto", 4, 11, "cpu"),
        ("auto", 4, 13, "cuda"),
        ("cuda", 1, 0, "cuda"),
        ("cpu", 1, 1e9, "cpu"),
    ],
)
def test_auto_compares_time_per_thread(gpu, set_threshold, option, jobs, cpu_seconds, expected):
    set_threshold(3)
    compute = ComputeSettings(device=option, jobs=jobs)
    assert choose_device(compute, cpu_seconds=cpu_seconds).name == expected
    assert gpu.probe_count == (expected == "cuda")


def test_large_job_falls_back_without_a_gpu(gpu):
    gpu.is_available = lambda: False
    assert choose_device(ComputeSettings(), cpu_seconds=1e9).name == "cpu"


def test_subset_scorer_selects_any_working_gpu(gpu):
    assert gpusel.SubsetScorer(DATASET.X, DATASET.y).device.name == "cuda"


def test_permutations_count_towards_the_gpu_threshold(gpu, set_threshold):
    set_threshold(0.01)
    assert run_study(permutations=0).device["name"] == "cpu"
    assert gpu.probe_count == 0
    assert run_study(permutations=99).device["name"] == "cuda"


def test_selector_runs_count_towards_the_gpu_threshold(gpu, set_threshold):
    set_threshold(0.01)
    for run_count, expected_probe_count in (1, 0), (100, 1):
        options = {"runs": run_count, "generations": 4, "resamples": 10}
        gpusel.GeneSelector(options=options, n_jobs=1).fit(DATASET.X, DATASET.y)
        assert gpu.probe_count == expected_probe_count


def test_one_panel_is_scored_on_the_cpu(gpu, set_threshold):
    set_threshold(0)
    gene = gpusel.read_dataset("example").genes[0]
    assert "accuracy" in gpusel.score_panel("example", [gene])
    output = invoke_command("score", "example", "--panel", gene, "--json")
    assert json.loads(output)["device"] == "cpu"
    assert gpu.probe_count == 0


def test_bench_selects_any_working_gpu(gpu):
    assert "gpusel on cuda" in invoke_command("bench", "--seconds", "0.001")


def test_info_states_the_threshold(gpu, set_threshold):
    set_threshold(7)
    assert "auto     chooses cuda if scoring would take the CPU over 7 s" in invoke_command("info")


def test_small_run_does_not_import_cupy(tmp_path):
    arguments = ("run", "example", "--generations", 2, "--outer-folds", 0, "--out", tmp_path)
    modules = parse_imported_packages(run_python("-X", "importtime", "-m", "gpusel", *arguments))
    assert "numba" in modules
    assert "cupy" not in modules


@pytest.mark.parametrize("resume_with_name", [False, True])
@pytest.mark.parametrize(
    ("name", "thresholds"), [("cpu", (1e9, 0)), ("cuda", (0, 1e9))], ids=["cpu", "cuda"]
)
def test_resumed_run_keeps_its_device(
    gpu, set_threshold, tmp_path, name, thresholds, resume_with_name
):
    set_threshold(thresholds[0])
    interrupt_study(out=tmp_path)
    set_threshold(thresholds[1])
    resumed = resume_study(out=tmp_path, jobs=2, device=name if resume_with_name else "auto")
    assert resumed.device["name"] == name


def test_auto_resumes_a_run_with_an_explicit_device(gpu, tmp_path):
    interrupt_study(under=tmp_path, device="cuda")
    assert resume_study(under=tmp_path).device["name"] == "cuda"


def test_another_device_is_rejected_unless_overwriting(gpu, set_threshold, tmp_path):
    set_threshold(0)
    interrupt_study(out=tmp_path)
    with pytest.raises(InputError, match=r"device was cuda, and is now cpu\."):
        run_study(out=tmp_path, device="cpu")
    with pytest.raises(InputError, match=r"this one: seed was 0, and is now 1\."):
        run_study(out=tmp_path, device="cuda", seed=1)
    assert run_study(out=tmp_path, device="cpu", overwrite=True).device["name"] == "cpu"


@pytest.mark.parametrize("option", ["auto", "cuda"])
def test_missing_gpu_keeps_the_checkpoint(gpu, set_threshold, tmp_path, option):
    set_threshold(0)
    interrupt_study(under=tmp_path, device=option)
    gpu.is_available = lambda: False
    with pytest.raises(DeviceError, match=r"began on device cuda.*no driver\. The checkpoint is"):
        run_study(under=tmp_path, device=option)
    gpu.is_available = lambda: True
    assert resume_study(under=tmp_path, device=option).folder == tmp_path / "run"


@pytest.fixture(scope="module")
def client():
    """Two workers in this process, so that they see the fake GPU."""
    with start_cluster(2) as client:
        yield client


def test_cluster_divides_the_estimate_by_its_threads(gpu, set_threshold, client):
    set_threshold(3)
    with create_dask_executor(client, cpu_seconds=5) as executor:
        assert (executor.device.name, gpu.probe_count) == ("cpu", 0)
    with create_dask_executor(client, cpu_seconds=7) as executor:
        assert executor.device.name == "cuda"


def test_small_job_never_probes_the_workers(gpu, client):
    assert run_study(scheduler=client, permutations=0).device["name"] == "cpu"
    assert gpu.probe_count == 0


def test_mixed_cluster_uses_the_cpu(gpu, set_threshold, client):
    set_threshold(0)
    gpu.is_available = iter([True, False]).__next__
    assert run_study(scheduler=client, permutations=0).device["name"] == "cpu"
    assert gpu.probe_count == 2


def test_worker_without_a_gpu_stops_a_cuda_run(gpu, set_threshold, client, tmp_path, monkeypatch):
    def remove_gpu(completed_count, total_count):
        if completed_count > 0:
            gpu.is_available = lambda: False

    set_threshold(0)
    monkeypatch.setitem(memory.MAX_BATCH_SIZE, "cuda", 4)
    with pytest.raises(DeviceError, match="All workers of this run must use device cuda"):
        run_study(scheduler=client, out=tmp_path, progress=remove_gpu)
    with pytest.raises(DeviceError, match="began on device cuda"):
        run_study(scheduler=client, out=tmp_path)
    gpu.is_available = lambda: True
    set_threshold(1e9)
    assert resume_study(scheduler=client, out=tmp_path).device["name"] == "cuda"


def test_data_that_exceed_the_gpus_memory_run_on_the_cpu(gpu, set_threshold, monkeypatch):
    set_threshold(0)
    monkeypatch.setattr(devices, "open_cuda_device", lambda: Device("cuda", "", memory_gib=1e-6))
    assert run_study(device="auto").device["name"] == "cpu"
    with pytest.raises(DeviceError, match=r"need about .* GiB on the GPU.*`device='cpu'`"):
        run_study(device="cuda")
