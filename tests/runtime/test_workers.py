import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import fusegen
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected, small


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_kernel_goes_to_a_worker_after_its_threads_have_started(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    kernel, image = fusegen.Kernel(small(), threads=3), noise(60, 40)
    wanted = kernel(image)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_same(pool.submit(kernel, image).result(timeout=120), wanted)
    assert_same(kernel(image), wanted)


def test_threads_share_a_kernel():
    kernel = fusegen.Kernel(small(), threads=2)
    images = [noise(20 + n, 60 - n, seed=n) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for image, tensor in zip(images, pool.map(kernel, images), strict=True):
            assert_same(tensor, expected(kernel, image))


def test_threads_share_the_tables_of_sizes_that_recur():
    kernel = fusegen.Kernel(small())
    images = [noise(200 + n % 5, 160 - n % 3, seed=n) for n in range(15)]
    wanted = [expected(kernel, image) for image in images]
    with ThreadPoolExecutor(6) as pool:
        for i, tensor in enumerate(pool.map(kernel, images * 30)):
            assert_same(tensor, wanted[i % 15])


def test_a_call_releases_the_gil(kernel):
    image, go, has_run = noise(1000, 1000), threading.Event(), threading.Event()
    kernel(image)
    other = threading.Thread(target=lambda: go.wait() and has_run.set())
    interval = sys.getswitchinterval()
    # Python now never takes the GIL from this thread: only a call can give it away.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(kernel(image) is not None and has_run.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
