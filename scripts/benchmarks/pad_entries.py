#!/usr/bin/env python3
"""Fills a scratch copy of a bundle with repeats of its last entry at other sizes, to time opening a large one."""

import argparse
import json
import shutil
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--entries", type=int, default=10000)
    options = parser.parse_args()
    path = shutil.copytree(options.bundle, options.copy) / "tuned.json"
    tuned = json.loads(path.read_text())
    last = tuned["entries"][-1]
    sizes = {key: last["problem"][key] for key in ("n", "k", "layout", "dtype")}
    for extra in range(1, options.entries - len(tuned["entries"]) + 1):
        tuned["entries"].append(last | {"problem": sizes | {"m": last["problem"]["m"] + extra}})
    path.write_text(json.dumps(tuned))


if __name__ == "__main__":
    main()
