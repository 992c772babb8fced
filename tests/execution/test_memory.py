import pytest

from gpusel.compute.devices import Device
from gpusel.execution import memory
from gpusel.execution.memory import MemoryEstimate

MIB = 1 << 20


@pytest.mark.parametrize(
    ("device_name", "estimate", "expected_size"),
    [
        ("cuda", MemoryEstimate(10, 200), 80),
        ("cuda", MemoryEstimate(10, 200, host_bytes_per_task=20), 5),
        ("cuda", MemoryEstimate(10, 2000), 1),
        ("cpu", MemoryEstimate(10, 20), 8),
        ("cpu", MemoryEstimate(10, 20, host_bytes_per_task=10), 4),
    ],
)
def test_batch_size_respects_gpu_and_host_memory(monkeypatch, device_name, estimate, expected_size):
    monkeypatch.setattr(memory, "get_available_gpu_bytes", lambda: 1000)
    assert estimate.get_max_batch_size(Device(device_name, ""), host_bytes=100) == expected_size


@pytest.mark.parametrize(
    ("cgroup_line", "limit_file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/docker/a", "memory/memory.limit_in_bytes")],
)
def test_cgroup_limit_is_equivalent_to_max_memory(tmp_path, monkeypatch, cgroup_line, limit_file):
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{cgroup_line}\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(memory, "PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    expected_bytes = memory.get_available_host_bytes(0.125)
    assert expected_bytes < memory.get_available_host_bytes(None)
    (tmp_path / limit_file).parent.mkdir()
    (tmp_path / limit_file).write_text(f"{128 * MIB}\n")
    assert memory.get_available_host_bytes(None) == pytest.approx(expected_bytes, abs=20 * MIB)
