#!/usr/bin/env python3
"""One training step of Hugging Face's GPT-2 (124M, random weights, bf16), on cuBLAS and under `mmtune run`.

Loss and gradients are compared without dropout, with each other and with an fp32 step.
"""

import json
import tempfile
from pathlib import Path

from pipeline import Figures, common_options, record_sweep_run

VOCABULARIES = (50257, 50304)
BATCH, TOKENS = 16, 1024


def measure(vocabulary: int, phase: str, scratch: Path) -> dict[str, float]:
    # Imported here, so that the process that only drives mmtune starts at once.
    import torch
    from torch_timing import median_ms, relative_error
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config(vocab_size=vocabulary)).to(torch.bfloat16)
        tokens = torch.randint(vocabulary, (BATCH, TOKENS))

    def step() -> torch.Tensor:
        model.zero_grad(set_to_none=True)
        loss: torch.Tensor = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        return loss.detach()

    def gradients() -> torch.Tensor:
        return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])

    model.train()
    figures = {"ms": median_ms(step, 7)}
    model.eval()
    figures["loss"] = float(step())
    saved = scratch / f"gradients-{vocabulary}.pt"
    if phase == "cublas":
        torch.save(gradients(), saved)
        return figures
    ours, theirs = gradients(), torch.load(saved)
    model.zero_grad(set_to_none=True)
    model.float()
    figures["fp32_loss"] = float(step())
    exact = gradients()
    return figures | {
        "apart": relative_error(ours, theirs),
        "our_error": relative_error(ours, exact),
        "their_error": relative_error(theirs, exact),
    }


def show(before: Figures, after: Figures) -> None:
    for vocabulary, ours in after.items():
        theirs = before[vocabulary]
        print(f"vocabulary {vocabulary}")
        print(
            f"  step: cuBLAS {theirs['ms']:.2f} ms, mmtune {ours['ms']:.2f} ms, {theirs['ms'] / ours['ms']:.3f}x"
        )
        print(f"  loss: cuBLAS {theirs['loss']:.5f}, mmtune {ours['loss']:.5f}, fp32 {ours['fp32_loss']:.5f}")
        print(
            f"  gradients' relative error against fp32: cuBLAS {ours['their_error']:.2e}, "
            f"mmtune {ours['our_error']:.2e}; against each other {ours['apart']:.2e}"
        )


def main() -> None:
    parser = common_options(__doc__, "gpt2-step")
    parser.add_argument("--phase", choices=("cublas", "mmtune"), help="set by the script itself")
    parser.add_argument("--scratch", type=Path, help="set by the script itself")
    options = parser.parse_args()
    if options.phase:
        print(json.dumps({size: measure(size, options.phase, options.scratch) for size in VOCABULARIES}))
        return
    with tempfile.TemporaryDirectory() as scratch:
        before, after, _ = record_sweep_run(options, "--scratch", scratch)
    show(before, after)


if __name__ == "__main__":
    main()
