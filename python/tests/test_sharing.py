"""A GPU that other libraries are using too."""

import time

import numpy as np
import pytest
import torch
import tuplewise as tw
from places import run_python

pytestmark = pytest.mark.gpu
MIB = 1 << 20


def test_a_device_other_than_the_arrays_is_refused():
    x = torch.zeros(3, 2, device="cuda")
    for device in "auto", "cuda", x.device, tw.devices()[1]:
        assert tw.pdist(x, device=device).device == x.device
    for device in "cpu", "cuda:1":
        with pytest.raises(ValueError, match="an array is on cuda:0"):
            tw.pdist(x, device=device)


def test_arrays_of_several_libraries_and_devices_go_together():
    import cupy

    x = torch.tensor([0.0, 1.0, 3.0], device="cuda")
    params = {"a": cupy.array([1.0, 2, 3]), "b": np.array([1.0, 1, 2])}
    total = tw.pairs(x, term="r*a_i*b_j", params=params, weights=torch.ones(3))
    assert total.is_cuda and total == 1 + 6 + 8


def test_the_automatic_device_takes_the_gpu_for_a_large_job_on_the_host(random):
    x = random.random((400_000, 2)).astype("f4")
    job = {"term": "gaussian", "per_point": True}
    found = tw.pairs(x, **job)
    assert isinstance(found, np.ndarray) and (found == tw.pairs(x, **job, device="cuda")).all()


@pytest.mark.parametrize("count", [20, 5000])
def test_a_dropped_result_is_not_overwritten_while_another_stream_reads_it(count):
    x, side = torch.rand(count, 3, device="cuda"), torch.cuda.Stream()
    other, copies = x + x, []
    expected = tw.distances(x).clone()
    for _ in range(100):
        found = tw.distances(x)
        with torch.cuda.stream(side):
            torch.cuda._sleep(2_000_000)
            copies.append((found == expected).all())
        del found
        tw.distances(other)
    torch.cuda.synchronize()
    assert all(copies)


# Each of the rest has a process of its own, in which only PyTorch shares the card.
PRELUDE = """
        import time, torch
        x = torch.rand(50_000, 3, device="cuda")
        tw.distances(x[:99])
        free = lambda: torch.cuda.mem_get_info()[0]
        before = free()
"""


def test_memory_goes_back_after_one_job_and_soon_after_a_loop():
    printed = run_python(f"""{PRELUDE}
        tw.distances(x)
        print(before - free())
        for _ in range(20):
            tw.distances(x)
        time.sleep(1.3)
        print(before - free())
    """)
    assert all(int(held) < 300 * MIB for held in printed.split())


def test_each_side_can_have_what_the_other_has_finished_with():
    run_python(f"""{PRELUDE}
        for _ in range(5):
            tw.distances(x)
            torch.empty(before - (1 << 30), dtype=torch.uint8, device="cuda")
    """)


def test_many_small_results_hold_little():
    printed = run_python(f"""{PRELUDE}
        for _ in range(20_000):
            tw.distances(x[:500])
        print(before - free())
    """)
    assert int(printed) < 300 * MIB


def test_a_job_on_the_default_stream_follows_a_slow_kernel():
    x = torch.zeros(2, 1, device="cuda")
    tw.pdist(x)
    start = time.monotonic()
    torch.cuda._sleep(200_000_000)
    x[1] += 7
    assert tw.distances(x).item() == 7 and time.monotonic() - start > 0.05


def test_results_can_outlive_the_interpreter_or_a_fork():
    run_python(f"""{PRELUDE}
        import os, sys
        kept = [tw.distances(x[:9000]) for _ in range(3)]
        if os.fork() == 0:
            kept.clear()
            os._exit(0)
        assert os.wait()[1] == 0
        for _ in range(3):
            tw.distances(x)
    """)


@pytest.mark.parametrize("row", [0, 1_234_567, 4_999_999])
def test_a_large_array_is_checked_again_after_a_change(row):
    x = torch.rand(5_000_000, 3, device="cuda")
    assert tw.nearest(x[:1], x, k=1).indices.item() == 0
    x[row, 2] = torch.nan
    with pytest.raises(ValueError, match=f"value 2 of row {row} is NaN"):
        tw.nearest(x[1:2], x, k=1)
