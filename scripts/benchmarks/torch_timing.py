"""Timing and comparing PyTorch work."""

import statistics
from collections.abc import Callable
from itertools import pairwise

import torch


def median_ms(work: Callable[[], object], repeats: int) -> float:
    """Of back-to-back runs, after two that warm up."""
    work()
    work()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    events[0].record()
    for event in events[1:]:
        work()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in pairwise(events)))


def relative_error(values: torch.Tensor, reference: torch.Tensor) -> float:
    return float((values.float() - reference.float()).norm() / reference.float().norm())
