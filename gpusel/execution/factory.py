"""Creates the executor for a run, on the device that its checkpoint requires."""

from dataclasses import replace
from typing import Any

from gpusel.compute.devices import CUDA_INSTALL_HINT, choose_device
from gpusel.config.settings import ComputeSettings, ModelSettings
from gpusel.errors import DeviceError
from gpusel.execution.checkpoint import Checkpoint
from gpusel.execution.dask_executor import DaskExecutor
from gpusel.execution.executors import BatchExecutor, ThreadExecutor


def create_executor(
    shared: Any,
    compute: ComputeSettings,
    model: ModelSettings,
    cpu_seconds: float,
    *,
    gpu_bytes: int = 0,
    scheduler: Any = None,
    checkpoint: Checkpoint | None = None,
) -> BatchExecutor:
    """Creates an executor, and records its device in `checkpoint`.

    A resumed run keeps its device, because results differ by rounding between devices.

    Parameters
    ----------
    shared : object
        The first argument of every batch function.
    cpu_seconds : float
        The estimated one-core time of the run, by which `device="auto"` chooses.
    gpu_bytes : int
        The minimum memory that a GPU of this process must have.
    scheduler : str or distributed.Client, optional
        A Dask cluster. Without one, threads of this process run the batches.
    """
    saved_device_name = checkpoint.load_metadata("device") if checkpoint else None
    if saved_device_name:
        compute = replace(compute, device=saved_device_name)
    executor: BatchExecutor
    try:
        if scheduler:
            executor = DaskExecutor(shared, scheduler, compute, model, cpu_seconds)
        else:
            device = choose_device(compute, model, cpu_seconds, gpu_bytes)
            executor = ThreadExecutor(shared, device, compute)
    except DeviceError as error:
        if not checkpoint or saved_device_name != "cuda":
            raise
        cause = str(error).removesuffix(CUDA_INSTALL_HINT).rstrip()
        raise DeviceError(
            f"The unfinished run in {checkpoint.directory} began on device cuda and must finish on "
            f"it. {cause} The checkpoint is intact: repeat the command where a GPU works (see "
            "gpusel info). To start again on the CPU, pass `device='cpu'` and another `out`."
        ) from error
    if checkpoint:
        try:
            checkpoint.save_metadata("device", executor.device.name)
        except BaseException:
            executor.close()
            raise
    return executor
