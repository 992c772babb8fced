"""Queries the NVIDIA driver's capabilities, which needs neither CuPy nor the CUDA toolkit."""

import ctypes
import sys
from dataclasses import dataclass

from gpusel.errors import DeviceError

Version = tuple[int, int]

DRIVER_LIBRARY_NAME = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
CAPABILITY_ATTRIBUTES = 75, 76
"""CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR, in cuda.h."""
MIN_COMPUTE_CAPABILITY = {13: (7, 5), 12: (5, 0)}
"""The lowest compute capability that each CUDA release compiles for."""
MIN_CUML_COMPUTE_CAPABILITY = (7, 0)


@dataclass(frozen=True)
class Driver:
    cuda_version: Version
    """The newest CUDA release that the driver supports."""
    compute_capability: Version
    """The lowest among the visible GPUs."""

    def __str__(self) -> str:
        versions = (*self.cuda_version, *self.compute_capability)
        return "CUDA {}.{}, compute capability {}.{}".format(*versions)

    @property
    def supported_releases(self) -> list[int]:
        """gpusel's CUDA releases that both the driver and the GPUs support, newest first."""
        return [
            release
            for release, min_capability in MIN_COMPUTE_CAPABILITY.items()
            if self.cuda_version[0] >= release and self.compute_capability >= min_capability
        ]

    @property
    def supports_cuml(self) -> bool:
        return self.compute_capability >= MIN_CUML_COMPUTE_CAPABILITY


def query_nvidia_driver() -> Driver:
    try:
        library = ctypes.CDLL(DRIVER_LIBRARY_NAME)
    except OSError as error:
        raise DeviceError(f"no NVIDIA driver found ({error})") from error

    def check_status(status: int) -> None:
        if status:
            error_name = ctypes.c_char_p()
            library.cuGetErrorName(status, ctypes.byref(error_name))
            cause = error_name.value.decode() if error_name.value else f"error {status}"
            raise DeviceError(f"the NVIDIA driver reports {cause}")

    def query_integer(function_name: str, *arguments: int) -> int:
        output = ctypes.c_int()
        check_status(library[function_name](ctypes.byref(output), *arguments))
        return output.value

    def query_capability(ordinal: int) -> Version:
        handle = query_integer("cuDeviceGet", ordinal)
        major, minor = (
            query_integer("cuDeviceGetAttribute", attribute, handle)
            for attribute in CAPABILITY_ATTRIBUTES
        )
        return major, minor

    check_status(library.cuInit(0))
    capabilities = list(map(query_capability, range(query_integer("cuDeviceGetCount"))))
    if not capabilities:
        raise DeviceError("the NVIDIA driver finds no GPU")
    major, remainder = divmod(query_integer("cuDriverGetVersion"), 1000)
    return Driver((major, remainder // 10), min(capabilities))
