"""What every peer does with its call: warm it up, time it, and print the result."""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

LEAST_RUNS = 5
LEAST_SECONDS = 1.0


def median_seconds(call: Callable[[], object]) -> float:
    """Time a call that has been warmed up, and that waits for its result."""
    times: list[float] = []
    end = time.perf_counter() + LEAST_SECONDS
    while len(times) < LEAST_RUNS or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report_on(call: Callable[[], Any], answer_of: Callable[[Any], float]) -> None:
    """Print the line that `cargo xtask bench` reads. Finding the answer is not timed."""
    answer = answer_of(call())
    print(json.dumps({"seconds": median_seconds(call), "answer": answer}))


def report(call: Callable[[], float]) -> None:
    report_on(call, float)
