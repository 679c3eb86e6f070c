"""One decode step of a model shaped like Llama 3.1 8B, with random bf16 weights and fused projections."""

import torch
from torch.nn import functional as F

HIDDEN, INNER, VOCABULARY = 4096, 14336, 128256
HEADS, KV_HEADS, HEAD = 32, 8, 128
LAYERS, CONTEXT = 32, 512


def random(*shape: int, scale: float = 1.0) -> torch.Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(std=scale)


def weight(outputs: int, inputs: int) -> torch.Tensor:
    return random(outputs, inputs, scale=inputs**-0.5)


class Layer:
    def __init__(self, max_batch: int) -> None:
        self.qkv = weight((HEADS + 2 * KV_HEADS) * HEAD, HIDDEN)
        self.out = weight(HIDDEN, HEADS * HEAD)
        self.gate_up = weight(2 * INNER, HIDDEN)
        self.down = weight(HIDDEN, INNER)
        self.keys = random(max_batch, KV_HEADS, CONTEXT, HEAD)
        self.values = random(max_batch, KV_HEADS, CONTEXT, HEAD)

    def attend(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        batch = len(x)
        qk, v = F.linear(x, self.qkv).view(batch, -1, HEAD).split((HEADS + KV_HEADS, KV_HEADS), dim=1)
        q, k = torch.addcmul(qk * cos, qk.roll(HEAD // 2, dims=-1), sin).split((HEADS, KV_HEADS), dim=1)
        keys, values = self.keys[:batch], self.values[:batch]
        keys[:, :, -1], values[:, :, -1] = k, v
        # The heads that share a key head act as that many queries to it.
        mixed = F.scaled_dot_product_attention(q.reshape(batch, KV_HEADS, -1, HEAD), keys, values)
        return F.linear(mixed.reshape(batch, -1), self.out)

    def feed_forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, up = F.linear(x, self.gate_up).chunk(2, dim=-1)
        return F.linear(F.silu(gate) * up, self.down)


class Model:
    def __init__(self, max_batch: int) -> None:
        self.layers = [Layer(max_batch) for _ in range(LAYERS)]
        self.head = weight(VOCABULARY, HIDDEN)
        self.gain = torch.ones(HIDDEN, device="cuda", dtype=torch.bfloat16)
        angles = (CONTEXT - 1) * 500000.0 ** -(torch.arange(0, HEAD, 2, device="cuda") / HEAD)
        self.cos = torch.cat((angles.cos(), angles.cos())).bfloat16()
        self.sin = torch.cat((-angles.sin(), angles.sin())).bfloat16()

    def norm(self, x: torch.Tensor) -> torch.Tensor:
        return F.rms_norm(x, (HIDDEN,), self.gain, eps=1e-5)

    def logits(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = x + layer.attend(self.norm(x), self.cos, self.sin)
            x = x + layer.feed_forward(self.norm(x))
        return F.linear(self.norm(x), self.head)
