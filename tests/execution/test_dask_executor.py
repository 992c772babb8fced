import os
import signal
import socket
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager

import pytest
from threadpoolctl import threadpool_info

import gpusel
from gpusel import ClusterError, Notice
from gpusel.execution import dask_cluster, dask_executor, dask_tasks
from tests.helpers.clusters import (
    CopyMarker,
    create_dask_executor,
    exit_worker,
    get_copy_tokens,
    map_tasks,
    run_until_cancelled,
    start_cluster,
)
from tests.helpers.resumption import assert_matches_uninterrupted_study, resume_study, run_study
from tests.helpers.subprocesses import SOURCE_PATHS, start_python, wait_until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def shared_process_client():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, SOURCE_PATHS)))
        with start_cluster(2, processes=True) as client:
            yield client


@pytest.fixture
def process_client(shared_process_client):
    """Two worker processes, which their nannies restart."""
    shared_process_client.wait_for_workers(2)
    return shared_process_client


@pytest.fixture
def client():
    with start_cluster(2) as client:
        yield client


@pytest.fixture
def empty_client():
    with start_cluster(0) as client:
        yield client


def get_cluster_state(client):
    scheduler, workers = client.cluster.scheduler, client.cluster.workers.values()
    return {
        "is_memory_manager_running": client.amm.running(),
        "scheduler_tasks": set(scheduler.tasks),
        "plugins": {*scheduler.plugins, *scheduler.worker_plugins},
        "clients": set(scheduler.clients),
        "futures": set(client.futures),
        "worker_tasks": [{*worker.state.tasks, *worker.data} for worker in workers],
    }


def test_workers_reproduce_the_local_result(process_client):
    result = run_study(scheduler=process_client.scheduler.address)
    assert_matches_uninterrupted_study(result)
    assert "Dask" in result.device["description"]


@pytest.mark.parametrize(
    ("killed_count", "allowed_failures"), [(1, 3), (2, 0)], ids=["one", "all-and-abandoned"]
)
def test_result_is_unchanged_when_workers_are_killed(
    process_client, monkeypatch, killed_count, allowed_failures
):
    monkeypatch.setattr(process_client.cluster.scheduler, "allowed_failures", allowed_failures)
    monkeypatch.setattr(dask_executor, "RESUBMISSION_DELAY_SECONDS", 0.2)
    pids = list(process_client.run(os.getpid).values())[:killed_count]

    def kill_workers(completed_count, total_count):
        while pids and 0 < completed_count < total_count:
            os.kill(pids.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

    with warnings.catch_warnings(action="ignore", category=Notice):
        result = run_study(scheduler=process_client, progress=kill_workers)
    assert not pids
    assert_matches_uninterrupted_study(result)


@pytest.mark.filterwarnings("ignore:The Dask cluster has lost")
def test_batch_that_kills_its_workers_is_resubmitted_a_limited_number_of_times(
    process_client, monkeypatch, tmp_path
):
    monkeypatch.setattr(process_client.cluster.scheduler, "allowed_failures", 0)
    monkeypatch.setattr(dask_executor, "RESUBMISSION_DELAY_SECONDS", 0)
    monkeypatch.setattr(dask_executor, "MAX_RESUBMISSIONS", 1)
    with (
        pytest.raises(ClusterError, match="KilledWorker"),
        create_dask_executor(process_client, tmp_path) as executor,
    ):
        map_tasks(executor, exit_worker, 1)
    assert len(list(tmp_path.iterdir())) == 2


def test_each_worker_keeps_one_copy_of_the_shared_object(client):
    copies = set()
    with create_dask_executor(client, CopyMarker()) as executor:
        wait_until(
            lambda: copies.update(map_tasks(executor, get_copy_tokens, 8)) or len(copies) > 1
        )
        assert client.amm.running()
        client.amm.run_once()  # while the workers are idle
        copies.update(map_tasks(executor, get_copy_tokens, 40))
    assert sorted(address for address, _ in copies) == sorted(client.nthreads())
    transfers = [log for w in client.cluster.workers.values() for log in w.transfer_incoming_log]
    assert len(transfers) == 1


def test_finished_run_leaves_the_cluster_unchanged(client):
    initial_state = get_cluster_state(client)
    with create_dask_executor(client, CopyMarker()) as executor:
        map_tasks(executor, get_copy_tokens, 4)
    wait_until(lambda: get_cluster_state(client) == initial_state)


def test_keyboard_interrupt_cancels_the_running_batches(client, tmp_path):
    def interrupt(_):
        if (tmp_path / "started").exists():
            raise KeyboardInterrupt

    initial_state = get_cluster_state(client)
    with pytest.raises(KeyboardInterrupt), create_dask_executor(client, tmp_path) as executor:
        map_tasks(executor, run_until_cancelled, 10, interrupt)
    wait_until(lambda: get_cluster_state(client) == initial_state)
    assert (tmp_path / "cancelled").exists()


CLIENT_SCRIPT = """
import sys
from tests.helpers.clusters import create_dask_executor, map_tasks, run_until_cancelled
map_tasks(create_dask_executor(*sys.argv[1:]), run_until_cancelled, 10)
"""


def test_killed_client_leaves_the_cluster_unchanged(client, tmp_path):
    initial_state = get_cluster_state(client)
    with start_python("-c", CLIENT_SCRIPT, client.scheduler.address, tmp_path) as process:
        try:
            wait_until((tmp_path / "started").exists)
        finally:
            process.kill()
    wait_until(lambda: get_cluster_state(client) == initial_state)
    assert (tmp_path / "cancelled").exists()


def get_blas_thread_counts():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


BOTH_BATCHES_STARTED = threading.Barrier(2, timeout=120)
FIRST_BATCH_FINISHED = threading.Event()


def get_blas_thread_counts_in_turn(shared, tasks, device, report_progress):
    if BOTH_BATCHES_STARTED.wait():  # the batch that started last
        FIRST_BATCH_FINISHED.wait(120)
    return [get_blas_thread_counts()]


def test_overlapping_batches_keep_and_then_restore_the_blas_limit():
    def signal_first_batch(completed_count):
        if completed_count:
            FIRST_BATCH_FINISHED.set()

    with start_cluster(1, thread_count=2) as client, create_dask_executor(client) as executor:
        original_counts = get_blas_thread_counts()
        if original_counts == {1}:
            pytest.skip("BLAS already has one thread")
        results = map_tasks(executor, get_blas_thread_counts_in_turn, 2, signal_first_batch)
    assert results == [{1}, {1}]
    assert get_blas_thread_counts() == original_counts


def test_run_times_out_if_no_worker_arrives(empty_client):
    with (
        pytest.warns(Notice, match=r"no workers yet\. Waiting up to 0\.1 seconds"),
        pytest.raises(ClusterError, match=r"none joined in 0\.1 seconds.*`worker_timeout`"),
    ):
        run_study(scheduler=empty_client, worker_timeout=0.1)
    wait_until(lambda: not empty_client.cluster.scheduler.tasks)


def test_default_timeout_is_short_only_after_the_first_worker(empty_client, monkeypatch):
    monkeypatch.setattr(dask_cluster, "LOST_WORKERS_TIMEOUT_SECONDS", 0)
    monitor = dask_cluster.WorkerMonitor(empty_client, None)
    with pytest.warns(Notice, match="Waiting up to 86,400 seconds"):
        assert monitor.poll_thread_counts() == []
    empty_client.cluster.scale(1)
    wait_until(monitor.poll_thread_counts)
    empty_client.cluster.scale(0)
    wait_until(lambda: not empty_client.nthreads())
    with pytest.warns(Notice), pytest.raises(ClusterError, match="lost all its workers"):
        monitor.poll_thread_counts()


@pytest.mark.filterwarnings("ignore:The Dask cluster has")
def test_adaptive_cluster_starts_and_replaces_workers(empty_client):
    cluster = empty_client.cluster
    cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=10**6)
    with create_dask_executor(empty_client, CopyMarker()) as executor:
        [(first_address, _)] = map_tasks(executor, get_copy_tokens, 1)
        [worker] = cluster.workers.values()
        cluster.sync(worker.close_gracefully)  # as at the end of its --lifetime
        cluster.scale(0)  # otherwise the cluster waits 15 seconds for the worker to return
        [(second_address, _)] = map_tasks(executor, get_copy_tokens, 1)
    assert second_address != first_address


def test_run_is_resumable_after_all_workers_are_lost(client, tmp_path):
    def remove_workers(completed_count, total_count):
        if completed_count > 0 and client.cluster.workers:
            client.cluster.scale(0)

    with (
        pytest.warns(Notice, match="has lost all its workers"),
        pytest.raises(ClusterError, match="resumes when the command is repeated"),
    ):
        run_study(scheduler=client, out=tmp_path, progress=remove_workers, worker_timeout=0.3)
    assert_matches_uninterrupted_study(resume_study(out=tmp_path))


def test_run_is_resumable_after_the_scheduler_exits(client, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_TIMEOUT_SECONDS", 2)

    def shut_down(completed_count, total_count):
        if completed_count > 0 and client.status == "running":
            client.shutdown()

    with pytest.raises(ClusterError, match="resumes when the command is repeated"):
        run_study(scheduler=client.scheduler.address, out=tmp_path, progress=shut_down)
    assert_matches_uninterrupted_study(resume_study(out=tmp_path))


SERVER_WITHOUT_GPUSEL = """
import asyncio, sys
from distributed import Scheduler, Worker
sys.modules["gpusel"] = None

async def serve(*scheduler_address):
    server_type = Worker if scheduler_address else Scheduler
    options = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with server_type(*scheduler_address, **options) as server:
        print(server.address, flush=True)
        await server.finished()

asyncio.run(serve(*sys.argv[1:]))
"""


@contextmanager
def start_server_without_gpusel(*scheduler_address):
    """Yields the address of a scheduler, or of a worker for `scheduler_address`."""
    arguments = "-c", SERVER_WITHOUT_GPUSEL, *scheduler_address
    with start_python(*arguments, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_error_names_a_scheduler_without_gpusel():
    with (
        start_server_without_gpusel() as address,
        pytest.raises(ClusterError, match=f"The Dask scheduler {address} lacks gpusel"),
    ):
        create_dask_executor(address)


def test_error_names_a_worker_without_gpusel(client):
    with start_server_without_gpusel(client.scheduler.address) as address:
        client.wait_for_workers(3)
        with pytest.raises(ClusterError, match=f"The Dask worker {address} lacks gpusel"):
            create_dask_executor(client)
        assert address in client.nthreads()


def test_error_names_a_different_version(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gpusel, "__version__", "0.0")
        with pytest.raises(ClusterError, match=r"scheduler \S+ has gpusel 0\.0"):
            create_dask_executor(client)
    with create_dask_executor(client) as executor:
        monkeypatch.setattr(dask_tasks, "__version__", "0.0")  # as on a worker that joins later
        with pytest.raises(ClusterError, match=r"worker has gpusel 0\.0"):
            map_tasks(executor, get_copy_tokens, 1)


def import_outside_the_client():
    if threading.current_thread() is not threading.main_thread():
        raise ModuleNotFoundError("No module named 'custom_classifier'")


class UnloadableOnScheduler:
    def __reduce__(self):
        return import_outside_the_client, ()


def test_error_names_a_scheduler_that_cannot_unpickle_the_run(client):
    with pytest.raises(ClusterError, match="The Dask scheduler cannot load the run"):
        create_dask_executor(client, UnloadableOnScheduler())


def test_error_names_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="Cannot reach the scheduler"):
            run_study(scheduler=f"tcp://127.0.0.1:{closed_port.getsockname()[1]}")


def test_error_gives_the_install_command_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ClusterError, match=r"pip install \"\.\[dask\]\""):
        run_study(scheduler="unused")
