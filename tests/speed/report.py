# SPDX-License-Identifier: GPL-2.0
"""Prints the benchmark's tables in Markdown, and draws its chart."""

import json
import math
import statistics
from collections import defaultdict

from cases import PHASES, RIVAL, stock_way

from bench.paths import BUILD

FOLDER = BUILD / "speed"


def table(heads, rows):
    lines = [heads, ["---", *["--:"] * (len(heads) - 1)], *rows]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines))


def millions(count):
    return f"{count / 1e6:,.{0 if count >= 1e8 else 1 if count >= 1e7 else 2}f}"


def per_module(loads, key):
    """The median of each module's repeats, and then the mean over the modules."""
    repeats = defaultdict(list)
    for load in loads:
        repeats[load["name"]].append(load[key])
    return statistics.mean(map(statistics.median, repeats.values()))


def pairs(results):
    """Each case and way of ours, with its loads and those of the stock loader."""
    loads = defaultdict(list)
    for load in results:
        loads[load["case"], load["way"]].append(load)
    for (case, way), ours in loads.items():
        stock = way in RIVAL and loads.get((case, stock_way(way, ours[0]["form"])))
        if stock:
            verdicts = [{(load["name"], load["errno"]) for load in side} for side in (ours, stock)]
            assert verdicts[0] == verdicts[1], f"{case}: {verdicts[0] ^ verdicts[1]}"
            yield case, way, ours, stock


def counted(results):
    rows, phases, ratios, worst = [], [], {}, []
    for case, way, ours, stock in pairs(results):
        call, system, peak, resident = (
            [per_module(side, key) for side in (stock, ours)]
            for key in ("call", "system", "peak", "resident")
        )
        ratios[case, way] = call[0] / call[1]
        memory = [" / ".join(f"{pages * 4:,.0f}" for pages in both) for both in (peak, resident)]
        rows.append(
            [
                case,
                way,
                *map(millions, call),
                f"{call[0] / call[1]:.2f}",
                f"{system[0] / system[1]:.2f}",
                *memory,
            ]
        )
        if way == "ioctl":
            phases.append([case, *(millions(per_module(ours, phase)) for phase in PHASES)])
        if case.startswith("random"):
            rivals = {load["name"]: load["call"] for load in stock}
            worst += [
                (rivals[load["name"]] / load["call"], load["name"], case, way) for load in ours
            ]
    heads = [
        "Case",
        "Way",
        "Stock, M",
        "rsloader, M",
        "Ratio",
        "With deferred work",
        "Peak KiB, stock / ours",
        "Resident KiB",
    ]
    table(heads, rows)
    for ratio, name, case, way in sorted(worst)[:3]:
        print(f"Lowest single ratio: {ratio:.2f}, {name} by {way} ({case})")
    print()
    table(["Case, M", *PHASES], phases)
    return ratios


def timed(results):
    times = defaultdict(list)
    for load in results:
        times[load["case"], load["way"], load["boot"].removeprefix("wall-")].append(
            load["wall"] / 1e6
        )
    rows = [
        [*key, f"{statistics.median(ms):,.1f}", f"{min(ms):,.1f} to {max(ms):,.1f}", str(len(ms))]
        for key, ms in sorted(times.items())
    ]
    table(["Case", "Way", "CPUs", "Median, ms", "Range, ms", "Runs"], rows)


def scaling(results):
    """The phases of the load that is timed with one CPU and with two."""
    loads = defaultdict(list)
    for load in results:
        if (load["name"], load["way"]) == ("amdgpu", "ioctl"):
            loads[load["boot"].removeprefix("wall-")].append(load)
    keys = "wall", *PHASES
    rows = [
        [cpus, *(f"{per_module(runs, key) / 1e6:,.0f}" for key in keys)]
        for cpus, runs in loads.items()
    ]
    table(["amdgpu.ko.xz, CPUs", "Median, ms", *PHASES], rows)
    if len(loads) == 2:
        one, two = (per_module(runs, "wall") for runs in loads.values())
        print(f"Two CPUs take {two / one:.2f} of the time of one")


def chart(ratios):
    """One bar for each case, by the ioctl, on a logarithmic scale."""
    bars = sorted(
        ((ratio, case) for (case, way), ratio in ratios.items() if way == "ioctl"), reverse=True
    )
    height = 22 * len(bars) + 60

    def x(ratio):
        return 290 + 75 * math.log2(ratio)

    parts = [f'<rect width="780" height="{height}" fill="white"/>']
    title = "Times fewer guest instructions than the stock loader, by the ioctl"
    parts.append(f'<text x="10" y="20" font-weight="bold">{title}</text>')
    for tick in 1, 2, 5, 10, 20, 50:
        parts.append(f'<path d="M{x(tick):.0f} 32V{height - 24}" stroke="#ccc"/>')
        parts.append(
            f'<text x="{x(tick):.0f}" y="{height - 8}" text-anchor="middle">{tick}x</text>'
        )
    for row, (ratio, case) in enumerate(bars):
        y = 45 + 22 * row
        parts.append(f'<text x="275" y="{y + 4}" text-anchor="end">{case}</text>')
        parts.append(
            f'<path d="M{x(1):.0f} {y}H{x(ratio):.0f}" stroke="#b7410e" stroke-width="14"/>'
        )
        parts.append(f'<text x="{x(max(ratio, 1)) + 5:.0f}" y="{y + 4}">{ratio:.2f}</text>')
    size = f'width="780" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main():
    results = [
        load for path in sorted(FOLDER.glob("*.json")) for load in json.loads(path.read_text())
    ]
    ratios = counted([load for load in results if "call" in load])
    by_the_clock = [load for load in results if "wall" in load]
    timed(by_the_clock)
    scaling(by_the_clock)
    (FOLDER / "performance.svg").write_text(chart(ratios))


if __name__ == "__main__":
    main()
