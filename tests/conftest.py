from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gpusel.compute import devices
from gpusel.config.settings import ComputeSettings
from tests.helpers.requirements import get_skip_reason

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

PAPER_DATA = Path(__file__).parents[2] / "shared" / "data"
collect_ignore = ["fakes"]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        is_heavy = metafunc.definition.get_closest_marker("heavy")
        slow_cases = [] if is_heavy else ["numpy", "emulated"]
        cases = ["cpu", *slow_cases, pytest.param("cuda", marks=pytest.mark.gpu)]
        metafunc.parametrize("device", cases, indirect=True)


@pytest.fixture
def require(request):
    """Skips the test if a requirement is missing, or fails it if --require names that one."""

    def check_requirement(requirement):
        if reason := get_skip_reason(requirement):
            is_mandatory = requirement in request.config.getoption("require")
            (pytest.fail if is_mandatory else pytest.skip)(reason)

    return check_requirement


@pytest.fixture
def emulated_gpu(require, monkeypatch):
    require("cuda-tools")
    from tests.fakes import emulator

    emulator.install_fakes(monkeypatch)


@pytest.fixture
def device(request, require, monkeypatch):
    """A device's name. "cpu" is Numba or plain NumPy, and "cuda" is a GPU or its fake."""
    monkeypatch.setenv("GPUSEL_NO_JIT", str(int(request.param == "numpy")))
    if request.param == "emulated":
        request.getfixturevalue("emulated_gpu")
    if request.param == "cuda":
        require("gpu")
    return "cpu" if request.param in ("cpu", "numpy") else "cuda"


@pytest.fixture
def backend(device):
    return devices.choose_device(ComputeSettings(device=device)).get_backend()


@pytest.fixture
def paper_data():
    if not PAPER_DATA.is_dir():
        pytest.skip("needs the papers' data sets, which are not part of this repository")
    return PAPER_DATA
