#!/usr/bin/env python3
"""A Llama-style decode step in a CUDA graph, at several batch sizes, on cuBLAS and under `mmtune run`."""

import json
import re
import tempfile
from pathlib import Path

from pipeline import Figures, common_options, entries_of, record_sweep_run


def measure(batches: list[int], phase: str, scratch: Path) -> Figures:
    # Imported here, so that the process that only drives mmtune starts at once.
    import torch
    from llama_model import HIDDEN, Model, random
    from torch_timing import median_ms, relative_error

    torch.manual_seed(0)
    model = Model(max(batches))
    figures: Figures = {}
    for batch in batches:
        x = random(batch, HIDDEN)
        model.logits(x)  # libraries load their kernels before the capture
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits = model.logits(x)
        figures[str(batch)] = {"ms": median_ms(graph.replay, 21)}
        saved = scratch / f"logits-{batch}.pt"
        if phase == "cublas":
            torch.save(logits, saved)
        else:
            figures[str(batch)]["apart"] = relative_error(logits, torch.load(saved))
    return figures


def share_taken(batch: int, tuned: Path, report: str) -> float:
    """Of this batch's matmul time, each call counting for cuBLASLt's time in the sweep."""
    baseline_us = {
        (entry["problem"]["m"], entry["problem"]["n"], entry["problem"]["k"]): entry["baseline"]["time"][
            "graph_us"
        ]
        for entry in entries_of(tuned)
    }
    taken_us = all_us = 0.0
    for row in re.findall(rf"^ *(\d+) +(\d+) +{batch}x(\d+)x(\d+)", report, re.MULTILINE):
        taken, passed, n, k = map(int, row)
        taken_us += taken * baseline_us[batch, n, k]
        all_us += (taken + passed) * baseline_us[batch, n, k]
    return taken_us / all_us


def main() -> None:
    parser = common_options(__doc__, "llama-decode")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 8, 64])
    parser.add_argument("--phase", choices=("cublas", "mmtune"), help="set by the script itself")
    parser.add_argument("--scratch", type=Path, help="set by the script itself")
    options = parser.parse_args()
    if options.phase:
        print(json.dumps(measure(options.batches, options.phase, options.scratch)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        before, after, report = record_sweep_run(options, "--scratch", scratch)
    print("batch  cuBLAS ms  mmtune ms  speed-up  matmul time taken  logits' relative difference")
    for batch, ours in after.items():
        theirs_ms = before[batch]["ms"]
        share = share_taken(int(batch), options.output / "tuned.json", report)
        print(
            f"{batch:>5}  {theirs_ms:9.3f}  {ours['ms']:9.3f}  {theirs_ms / ours['ms']:7.3f}x  "
            f"{share:17.0%}  {ours['apart']:.2e}"
        )


if __name__ == "__main__":
    main()
