"""Print `docs/speed.svg`: each GPU workload of `docs/performance.md` against its fastest peer."""

import math
import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
PEER = re.compile(r"([\w.]+) ([\d.]+) \(")
WIDTH, ROW, TOP = 860, 22, 52
# Where a ratio of 1 lies, and how far a tenfold one is from it.
ORIGIN, DECADE = 440, 120


def workloads() -> list[tuple[str, str, float]]:
    """Each one's name, its fastest peer, and that peer's time over ours."""
    section = PAGE.read_text().split("## On the GPU")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" |") for line in section.splitlines() if line.startswith("| ")]
    return [
        (row[0].replace("`", ""), name, time / float(row[1]))
        for row in rows
        if (peers := PEER.findall(row[-1]))
        for time, name in [min((float(time), name) for name, time in peers)]
    ]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    rows = workloads()
    bottom = TOP + ROW * len(rows)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}"')
    print(' font-family="sans-serif" font-size="12" fill="#222">')
    print('<rect width="100%" height="100%" fill="white"/>')
    print(text(WIDTH / 2, 18, "Times as fast as the fastest peer, on an H100", "middle"))
    for power in range(3):
        x = ORIGIN + DECADE * power
        print(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="#ccc"/>')
        print(text(x, TOP - 12, f"{10**power}x", "middle"))
    for number, (name, peer, ratio) in enumerate(rows):
        y, end = TOP + ROW * number, ORIGIN + DECADE * math.log10(ratio)
        print(text(min(end, ORIGIN) - 10, y + 12, name, "end"))
        print(f'<path d="M{ORIGIN} {y + 8}H{end:.0f}" stroke="#2a6fb0" stroke-width="14"/>')
        print(text(max(end, ORIGIN) + 6, y + 12, f"{ratio:.{2 if ratio < 10 else 0}f}x {peer}"))
    print("</svg>")


if __name__ == "__main__":
    main()
