"""Device arrays that reject what CuPy rejects, and count launches and host waits."""

import inspect
import operator
from types import SimpleNamespace

import cupy
import numpy as np

transfers = []
"""The size in bytes of each copy to the host."""
uploads = []
launches = []
"""The name of each kernel, and of each array operation that CuPy would launch one for."""

# CuPy has these, but waits for the device inside them.
HIDDEN_WAITS = {"argwhere", "bincount", "compress", "flatnonzero", "nonzero", "unique"}
VIEWS = {"ascontiguousarray", "astype", "ravel", "reshape", "transpose", "view"}


def is_view(array, source):
    return array.size == 0 or np.may_share_memory(array, source)


def unwrap_arrays(value):
    if isinstance(value, DeviceArray):
        return value.host
    if isinstance(value, np.ndarray | list):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, tuple):
        return tuple(map(unwrap_arrays, value))
    return value


def wrap_array(value):
    return DeviceArray(value) if isinstance(value, np.ndarray | np.generic) else value


def make_device_function(function, original=None):
    def call_on_device(*arguments, **options):
        if inspect.isfunction(original):
            inspect.signature(original).bind(*arguments, **options)
        result = function(
            *unwrap_arrays(arguments), **{k: unwrap_arrays(v) for k, v in options.items()}
        )
        source = getattr(function, "__self__", None)
        if not isinstance(source, np.ndarray):
            source = unwrap_arrays(arguments[0])
        if function.__name__ not in VIEWS or not is_view(result, source):
            launches.append(function.__name__)
        return wrap_array(result)

    return call_on_device


class DeviceArray:
    __array_ufunc__ = None
    __cuda_array_interface__ = None
    __hash__ = None

    def __init__(self, array):
        self.host = np.asarray(array)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __iter__(self):
        raise TypeError("A Python loop over a device array.")

    def __len__(self):
        return len(self.host)

    def get(self):
        transfers.append(self.host.nbytes)
        return self.host.copy()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def _unwrap_index(self, index):
        parts = unwrap_arrays(index if isinstance(index, tuple) else (index,))
        if any(isinstance(part, np.ndarray) and part.dtype == bool for part in parts):
            raise TypeError("A boolean index makes the host wait.")
        return parts

    def __getitem__(self, index):
        index = self._unwrap_index(index)
        if any(isinstance(part, np.ndarray) for part in index):
            launches.append("getitem")
        return wrap_array(self.host[index])

    def __setitem__(self, index, value):
        launches.append("setitem")
        self.host[self._unwrap_index(index)] = unwrap_arrays(value)

    def __getattr__(self, name):
        if name.startswith("_") or name in HIDDEN_WAITS or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        if name in ("item", "tolist"):
            return getattr(self.get(), name)
        value = getattr(self.host, name)
        return make_device_function(value) if callable(value) else wrap_array(value)


def _define_operators():
    arithmetic = ["add", "sub", "mul", "truediv", "floordiv", "mod", "matmul"]
    arithmetic += ["and", "or", "xor", "rshift"]
    for name in [*arithmetic, "lt", "le", "gt", "ge", "eq", "ne", "neg", "invert"]:
        setattr(DeviceArray, f"__{name}__", make_device_function(getattr(operator, f"__{name}__")))
    for name in arithmetic:
        setattr(
            DeviceArray, f"__r{name}__", make_device_function(getattr(np.ndarray, f"__r{name}__"))
        )
        setattr(
            DeviceArray, f"__i{name}__", make_device_function(getattr(operator, f"__i{name}__"))
        )


_define_operators()


class FakeCupy:
    """NumPy's functions under CuPy's names and signatures."""

    ndarray = DeviceArray
    cuda = SimpleNamespace(
        Device=lambda: SimpleNamespace(
            attributes={"MultiProcessorCount": 1},
            compute_capability="90",
            mem_info=(1 << 30, 0),
            use=lambda: None,
        )
    )
    linalg = SimpleNamespace(pinv=make_device_function(np.linalg.pinv, cupy.linalg.pinv))

    def __init__(self, raw_kernel, vectorize):
        self.RawKernel, self.vectorize = raw_kernel, vectorize

    def __getattr__(self, name):
        if name in HIDDEN_WAITS:
            raise AttributeError(f"cupy.{name} makes the host wait.")
        return make_device_function(getattr(np, name), getattr(cupy, name))

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0)

    def asarray(self, array, order=None):
        uploads.append(array.nbytes)
        return wrap_array(np.array(array, order=order or "K"))

    def asnumpy(self, array):
        return array.get()

    def empty_like(self, array):
        return self.empty(array.shape, array.dtype)

    def empty(self, shape, dtype):
        array = np.empty(shape, dtype)
        array.view(np.uint8)[...] = 0xFF  # NaN or -1, for code that reads what it has not written
        return wrap_array(array)
