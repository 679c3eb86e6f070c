#!/usr/bin/env python3
"""Seconds to tune bf16 linear layers with empty caches: `mmtune sweep` beside Inductor's max-autotune."""

import argparse
import os
import tempfile
import time

from pipeline import mmtune

SHAPES = ((16, 5120, 5120), (384, 3584, 3584), (3072, 3584, 2048))


def inductor_seconds(m: int, n: int, k: int) -> float:
    # Imported here, after the caches have been pointed at empty folders.
    import torch

    x, weight = (torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n))
    start = time.perf_counter()
    torch.compile(lambda a, b: a @ b.T, mode="max-autotune-no-cudagraphs", dynamic=False)(x, weight)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmtune", default="build/mmtune", help="the command (default %(default)s)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for cache in ("MMTUNE_CACHE", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[cache] = f"{scratch}/{cache}"
        print("problem,mmtune_s,inductor_s")
        for shape in SHAPES:
            name = "x".join(map(str, shape))
            start = time.perf_counter()
            mmtune(options, "sweep", name, "-o", f"{scratch}/{name}.json")
            ours = time.perf_counter() - start
            print(f"{name},{ours:.1f},{inductor_seconds(*shape):.1f}", flush=True)


if __name__ == "__main__":
    main()
