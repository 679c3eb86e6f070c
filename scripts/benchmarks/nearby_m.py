#!/usr/bin/env python3
"""How fast untuned values of M run from a file tuned at M = 1, 2, 4 ... 8192, against their own tuned speed.

Both are timed afresh by `mmtune bench`, and compared by their ratios to cuBLASLt, which cancels clock drift.
"""

import argparse
import random
import statistics
from pathlib import Path

from pipeline import common_options, entries_of, mmtune, sweep

Shape = tuple[int, int, int]

LAYERS = ((6144, 4096), (4096, 14336), (4096, 4096), (28672, 4096))  # N and K in Llama 3.1 8B
DOUBLINGS = 13
TUNED_M = [2**power for power in range(DOUBLINGS + 1)]


def untuned_sizes(count: int) -> list[int]:
    """Spread evenly on a log scale."""
    generator = random.Random(0)
    sizes: set[int] = set()
    while len(sizes) < count:
        sizes |= {round(2 ** generator.uniform(0, DOUBLINGS))} - set(TUNED_M)
    return sorted(sizes)


def write_problems(path: Path, shapes: list[Shape]) -> Path:
    path.write_text("m,n,k\n" + "".join(f"{m},{n},{k}\n" for m, n, k in shapes))
    return path


def ratios(options: argparse.Namespace, tuned: Path, problems: Path) -> dict[Shape, float]:
    figures = tuned.with_suffix(".bench.json")
    figures.unlink(missing_ok=True)
    mmtune(options, "bench", tuned, problems, "-o", figures)
    return {
        (entry["problem"]["m"], entry["problem"]["n"], entry["problem"]["k"]): (
            entry["baseline"]["time"]["graph_us"] / entry["time"]["graph_us"]
        )
        for entry in entries_of(figures)
    }


def main() -> None:
    parser = common_options(__doc__, "nearby-m")
    parser.add_argument("--layers", type=int, choices=range(1, len(LAYERS) + 1), default=len(LAYERS))
    parser.add_argument("--sizes", type=int, default=50, help="values of M, which take the layers in turn")
    options = parser.parse_args()
    folder: Path = options.output
    folder.mkdir(parents=True, exist_ok=True)
    layers = LAYERS[: options.layers]
    shapes = [(m, *layers[i % len(layers)]) for i, m in enumerate(untuned_sizes(options.sizes))]
    ladder = write_problems(folder / "ladder.csv", [(m, n, k) for m in TUNED_M for n, k in layers])
    others = write_problems(folder / "others.csv", shapes)
    sweep(options, ladder, folder / "ladder.json")
    sweep(options, others, folder / "others.json")
    nearby, own = (
        ratios(options, folder / "ladder.json", others),
        ratios(options, folder / "others.json", others),
    )

    print("m,n,k,nearby_ratio,own_ratio,share")
    for shape in shapes:
        print(*shape, f"{nearby[shape]:.3f},{own[shape]:.3f},{nearby[shape] / own[shape]:.3f}", sep=",")
    shares = [nearby[shape] / own[shape] for shape in shapes]
    print(
        f"# of their own tuned speed: {statistics.geometric_mean(shares):.1%} in geometric mean, {min(shares):.1%} at worst"
    )


if __name__ == "__main__":
    main()
