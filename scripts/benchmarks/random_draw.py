#!/usr/bin/env python3
"""Sweeps and benches random problems: sizes log-uniform to 32768, a third unaligned, every layout and type."""

import csv
import random
import statistics

from pipeline import common_options, mmtune, sweep

DOUBLINGS = 15
LAYOUTS = ("TN", "TT", "NT", "NN")
TYPES = ("bf16", "fp16", "fp32", "e4m3")


def draw(generator: random.Random) -> str:
    unit = 1 if generator.random() < 1 / 3 else 16
    sizes = [-(-round(2 ** generator.uniform(0, DOUBLINGS)) // unit) * unit for _ in "mnk"]
    return ",".join([*map(str, sizes), generator.choice(LAYOUTS), generator.choice(TYPES)])


def keeps_up(row: dict[str, str]) -> bool:
    return float(row["ratio"]) >= 0.97 or float(row["us"]) - float(row["cublaslt_us"]) <= 0.3


def main() -> None:
    parser = common_options(__doc__, "random-draw")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    problems, tuned = options.output / "problems.csv", options.output / "tuned.json"
    generator = random.Random(options.seed)
    problems.write_text("\n".join(["m,n,k,layout,dtype", *(draw(generator) for _ in range(options.count)), ""]))
    sweep(options, problems, tuned)
    table = mmtune(options, "bench", tuned)
    (options.output / "bench.csv").write_text(table)

    rows = [row for row in csv.DictReader(table.splitlines()) if row["ratio"]]
    rows.sort(key=lambda row: float(row["ratio"]))
    for row in rows:
        if not keeps_up(row):
            print(f"{float(row['ratio']):.3f}  {row['us']:>8} us  {row['problem']}")
    mean = statistics.geometric_mean(float(row["ratio"]) for row in rows)
    print(f"{len(rows)} with a baseline: {mean:.3f} in geometric mean, {float(rows[0]['ratio']):.3f} at worst")
    print(f"{sum(map(keeps_up, rows))} are at 0.97 or within 0.3 us")


if __name__ == "__main__":
    main()
