"""`gpusel info`."""

from collections.abc import Iterator
from importlib import metadata

from gpusel.cli.terminal import print_line
from gpusel.compute.driver import Driver, query_nvidia_driver
from gpusel.config.settings import ComputeSettings
from gpusel.errors import DeviceError

CUPY_PACKAGES = ("cupy", "cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x")


def info() -> None:
    """Show the versions, which devices can be used, and which extra a GPU needs."""
    from gpusel.compute.devices import CUDA_INSTALL_HINT, get_cpu_device, open_cuda_device
    from gpusel.results.versions import get_versions

    try:
        cuda_status, is_cuda_usable = open_cuda_device().description, True
    except DeviceError as error:
        cuda_status, is_cuda_usable = str(error).removesuffix(CUDA_INSTALL_HINT).rstrip(), False
    for name, version in get_versions(cuda=is_cuda_usable).items():
        print_line(f"{name:8} {version}")
    print_line(f"cpu      {get_cpu_device().description}")
    print_line(f"cuda     {cuda_status}")
    for name, line in _describe_driver(is_cuda_usable):
        print_line(f"{name:8} {line}")
    print_line(f"auto     {_describe_auto_device()}")


def _describe_auto_device() -> str:
    from gpusel.compute.devices import GPU_STARTUP_SECONDS, choose_device

    if choose_device(ComputeSettings()).name == "cpu":
        return "chooses cpu"
    return (
        f"chooses cuda if scoring would take the CPU over {GPU_STARTUP_SECONDS:g} s, otherwise cpu"
    )


def _describe_driver(is_cuda_usable: bool) -> Iterator[tuple[str, str]]:
    try:
        driver = query_nvidia_driver()
    except DeviceError as error:
        yield "driver", str(error)
        hint = "check nvidia-smi and CUDA_VISIBLE_DEVICES (in Docker, pass --gpus all)"
        yield "extra", f"none for the CPU. For an NVIDIA GPU, {hint}, and rerun gpusel info."
        return
    yield "driver", str(driver)
    if driver.supported_releases:
        yield from _recommend_extras(driver, is_cuda_usable)
    else:
        yield "extra", "none is compatible. The minimum is CUDA 12 and compute capability 5.0."


def _recommend_extras(driver: Driver, is_cuda_usable: bool) -> Iterator[tuple[str, str]]:
    cupy_packages = list(filter(_is_installed, CUPY_PACKAGES))
    # Drivers are backward compatible, so prefer the CUDA release of the installed CuPy.
    installed_releases = [
        release
        for release in driver.supported_releases
        if cupy_packages == [f"cupy-cuda{release}x"]
    ]
    release = (installed_releases or driver.supported_releases)[0]
    extra = f"cuda{release}"
    if is_cuda_usable:
        yield "extra", "none needed"
    elif cupy_packages and not installed_releases:
        package_names = " and ".join(cupy_packages)
        conflict = f"It conflicts with the installed {package_names}, so create a new environment"
        yield "extra", f"{extra}. {conflict}. {_format_install_hint(extra)}"
    elif cupy_packages:
        yield (
            "extra",
            f"{extra}. Its CuPy is installed but fails, as above. {_format_install_hint(extra)}",
        )
    else:
        yield "extra", f"{extra}. {_format_install_hint(extra)}"
    if not driver.supports_cuml:
        yield "cuml", "does not support this GPU"
    elif _is_installed("cuml") or _is_installed(f"cuml-cu{release}"):
        yield "cuml", "installed"
    else:
        yield "cuml", f"only --engine library needs it. {_format_install_hint(f'{extra}-cuml')}"


def _format_install_hint(extra: str) -> str:
    return f'In a clone of gpusel, run: pip install ".[{extra}]"'


def _is_installed(package: str) -> bool:
    try:
        metadata.distribution(package)
    except metadata.PackageNotFoundError:
        return False
    return True
