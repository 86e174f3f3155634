"""The bar of `progress=True`. Terminals and notebooks both redraw after a carriage return."""

import sys
import time

_WIDTH = 30
_SECONDS_BETWEEN_DRAWS = 0.1


class Bar:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.drawn: float | None = None

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            self.started = now
        is_due = self.drawn is None or done == total or now - self.drawn >= _SECONDS_BETWEEN_DRAWS
        if not is_due:
            return
        share, elapsed = done / total if total else 1.0, now - self.started
        if share == 1:
            clock = f"in {elapsed:.1f} s"
        else:
            clock = f"{elapsed * (1 - share) / share:.0f} s left" if done else ""
        filled = "#" * int(_WIDTH * share)
        line = f"\r[{filled:-<{_WIDTH}}] {int(100 * share):3}% {clock:<16}"
        print(line, end="", file=sys.stderr, flush=True)
        self.drawn = now

    def close(self) -> None:
        if self.drawn is not None:
            print(file=sys.stderr, flush=True)
        self.drawn = None
