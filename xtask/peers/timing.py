"""What every peer does with its call: warm it up, time it, and print the result."""

import json
import statistics
import time
from collections.abc import Callable

LEAST_RUNS = 5
LEAST_SECONDS = 1.0


def median_seconds(call: Callable[[], object]) -> float:
    """Time a call that has been warmed up, and that waits for its result."""
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(call: Callable[[], float]) -> None:
    """Print the line that `cargo xtask bench` reads."""
    answer = call()
    print(json.dumps({"seconds": median_seconds(call), "answer": answer}))
