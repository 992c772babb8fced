import re
import runpy
import shutil
import subprocess
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gpusel.cli import app
from gpusel.compute import devices, driver
from gpusel.errors import DeviceError

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
CONDA_NAMES = {"matplotlib-base": "matplotlib"}  # conda-forge's matplotlib adds Qt

# Signatures and constants are those of cuda.h. A GPU's handle differs from its ordinal.
FAKE_DRIVER_SOURCE = """
static const int capabilities[] = {CAPABILITIES};
int cuInit(unsigned flags) { return STATUS; }
int cuGetErrorName(int error, const char **name) {
    *name = error == 100 ? "CUDA_ERROR_NO_DEVICE" : 0;
    return !*name;
}
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int *count) { *count = sizeof capabilities / sizeof *capabilities; return 0; }
int cuDeviceGet(int *handle, int ordinal) { *handle = ordinal + 7; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int handle) {
    *value = attribute == 75 ? capabilities[handle - 7] / 10 : capabilities[handle - 7] % 10;
    return attribute != 75 && attribute != 76;
}
"""


def test_conda_environment_has_the_declared_dependencies():
    section = (ROOT / "environment.yml").read_text("utf-8").partition("dependencies:")[2]
    packages = re.findall(r"^ +- (\w[\w.-]*)([<>=!].*)?$", section, re.MULTILINE)
    requirements = {CONDA_NAMES.get(name, name) + bounds for name, bounds in packages}
    assert requirements == {*PROJECT["dependencies"], f"python{PROJECT['requires-python']}", "pip"}


def test_messages_and_docs_name_extras_that_exist():
    pages = [page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
    text = "\n".join([devices.CUDA_INSTALL_HINT, devices.CUML_INSTALL_HINT, *pages])
    extra_lists = re.findall(r'"\.\[([\w,-]+)\]"', text) + re.findall(r"EXTRAS=([\w,-]+)", text)
    assert set(",".join(extra_lists).split(",")) <= set(PROJECT["optional-dependencies"])


def test_image_build_accepts_only_known_extras():
    format_requirement = runpy.run_path(str(ROOT / "docker" / "install.py"))["format_requirement"]
    assert format_requirement("") == str(ROOT.resolve())
    assert format_requirement("cuda12-cuml, test") == f"{ROOT.resolve()}[cuda12-cuml,test]"
    with pytest.raises(SystemExit, match=r"names cuda14\. Choose from: .*cuda13"):
        format_requirement("test,cuda14")


def test_gpu_image_sets_the_nvidia_runtime_variables():
    *other_stages, gpu_stage = (ROOT / "docker" / "Dockerfile").read_text().split(" AS gpu\n")
    variables = " ".join(line for line in gpu_stage.splitlines() if line.startswith("ENV ")).split()
    assert "NVIDIA_VISIBLE_DEVICES=all" in variables
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in variables
    assert "NVIDIA_" not in "".join(other_stages)


@pytest.fixture
def run_info(tmp_path, monkeypatch):
    """Returns the lines of `gpusel info` by name, for a fake driver, GPUs and packages."""
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    library = tmp_path / "libcuda.so.1"
    monkeypatch.setattr(driver, "DRIVER_LIBRARY_NAME", str(library))
    get_distribution = metadata.distribution

    def invoke_info(version, capabilities="90", installed="", *, status=0, usable=False):
        def get_fake_distribution(name):
            if name in installed.split():
                return get_distribution("numpy")
            return get_distribution("absent-package" if name.startswith(("cupy", "cuml")) else name)

        def open_fake_device():
            if not usable:
                raise DeviceError(f"CUDA cannot be used: a cause. {devices.CUDA_INSTALL_HINT}")
            return devices.Device("cuda", "a GPU")

        monkeypatch.setattr(metadata, "distribution", get_fake_distribution)
        monkeypatch.setattr(devices, "open_cuda_device", open_fake_device)
        monkeypatch.setattr("gpusel.results.versions.get_versions", lambda cuda: {})
        if version:
            macros = [
                f"-DVERSION={version}",
                f"-DCAPABILITIES={capabilities}",
                f"-DSTATUS={status}",
            ]
            command = ["gcc", "-shared", "-fPIC", *macros, "-o", library, "-xc", "-"]
            subprocess.run(command, input=FAKE_DRIVER_SOURCE, text=True, check=True)
        result = CliRunner().invoke(app, ["info"], catch_exceptions=False)
        assert result.exit_code == 0
        return dict(line.split(maxsplit=1) for line in result.stdout.splitlines())

    return invoke_info


@pytest.mark.parametrize(
    ("version", "capabilities", "description", "extra"),
    [
        (13000, "90", "CUDA 13.0, compute capability 9.0", "cuda13"),
        (13020, "75", "CUDA 13.2, compute capability 7.5", "cuda13"),
        (14000, "120", "CUDA 14.0, compute capability 12.0", "cuda13"),
        (12080, "90", "CUDA 12.8, compute capability 9.0", "cuda12"),
        (13000, "90,70", "CUDA 13.0, compute capability 7.0", "cuda12"),  # a V100
    ],
)
def test_info_names_the_extra_for_the_driver_and_the_gpus(
    run_info, version, capabilities, description, extra
):
    lines = run_info(version, capabilities)
    assert lines["cuda"] == "CUDA cannot be used: a cause."
    assert lines["driver"] == description
    assert lines["extra"] == f'{extra}. In a clone of gpusel, run: pip install ".[{extra}]"'
    assert lines["cuml"].endswith(f'pip install ".[{extra}-cuml]"')
    assert {extra, f"{extra}-cuml"} <= set(PROJECT["optional-dependencies"])


@pytest.mark.parametrize(
    ("machine", "name", "expected"),
    [
        ({"version": None}, "driver", "no NVIDIA driver found"),
        ({"version": None}, "extra", "none for the CPU"),
        ({"status": 100}, "driver", "reports CUDA_ERROR_NO_DEVICE"),
        ({"status": 12345}, "driver", "reports error 12345"),
        ({"capabilities": ""}, "driver", "finds no GPU"),
        ({"version": 11080}, "extra", "none is compatible"),
        ({"capabilities": "61"}, "cuml", "does not support this GPU"),
        ({"version": 12040, "installed": "cupy-cuda13x"}, "extra", "cuda12. It conflicts"),
        ({"installed": "cupy-cuda12x cupy-cuda13x"}, "extra", "cupy-cuda12x and cupy-cuda13x"),
        ({"installed": "cupy-cuda13x"}, "extra", "installed but fails"),
        ({"installed": "cupy-cuda12x", "usable": True}, "extra", "none needed"),
        ({"installed": "cupy-cuda12x", "usable": True}, "cuml", ".[cuda12-cuml]"),
        ({"installed": "cupy-cuda13x cuml-cu13", "usable": True}, "cuml", "installed"),
    ],
)
def test_info_diagnoses_driver_and_package_problems(run_info, machine, name, expected):
    assert expected in run_info(**{"version": 13000, **machine})[name]
