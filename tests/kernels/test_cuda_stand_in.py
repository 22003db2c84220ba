"""The stand-in for CUDA passes a right program, and catches the same one with a fault."""

import subprocess

import pytest

from tests.kernels.backends import NATIVE, REPORTING, Backend

pytestmark = pytest.mark.xdist_group("cuda-stand-in")
FAULTS = {
    "barrier": "wrong result",
    "early_return": "not all threads reach the same barrier",
    "divergent_barriers": "not all threads reach the same barrier",
    "garbage": "wrong result",
    "shared_overrun": "use-after-poison",
    "shared_limit": "invalid argument",
    "launch_bounds": "invalid argument",
    "grid_limit": "invalid configuration",
    "misaligned_load": "a load is misaligned",
    "misaligned_store": "misaligned address",
    "load_after": "heap-buffer-overflow",
    "load_before": "a load leaves its buffer",
    "wrong_stream": "wrong result",
    "missing_event": "wrong result",
    "missing_synchronize": "wrong result",
    "destroyed_stream": "after it was destroyed",
    "other_devices_memory": "another device's memory",
    "other_devices_stream": "invalid resource handle",
    "wait_in_capture": "while capturing",
    "handle_as_identity": "wrong result",
    "graphs_share_memory": "wrong result",
    "outside_event_in_capture": "uncaptured work",
    "unjoined_capture": "unjoined work",
    "pageable_memory_reused": "wrong result",
}


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    source = (NATIVE / "cuda_faults.cpp").read_text()
    backend = Backend("faults", "g++", REPORTING)
    return backend.build(tmp_path_factory.mktemp("faults"), source).command


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught(command, name):
    right, faulty = (
        subprocess.run([*command, name, *more], capture_output=True, text=True)
        for more in ([], ["fault"])
    )
    assert (right.returncode, right.stderr) == (0, "")
    assert faulty.returncode != 0 and FAULTS[name] in faulty.stderr
