"""Runs in the image: the shim beside a layer that is written a number at a time, with no tensors."""

import itertools
import math
import sys
from types import SimpleNamespace as Part

import ixformer.functions  # noqa: F401
import torch
from ixformer.contrib.vllm.layers import mixtral_decoder_layer_forward

WIDTH, INNER, EXPERTS, Q, KV = 8, 5, 4, 8, 2


def norm(row):
    size = math.sqrt(sum(x * x for x in row) / len(row) + 1e-6)
    return [x / size for x in row]


def linear(row, columns, scales):
    step = max(map(abs, row)) / 127 or 1
    whole = [round(x / step) for x in row]
    return [
        sum(a * b for a, b in zip(whole, column, strict=True)) * step * scale
        for column, scale in zip(columns, scales, strict=True)
    ]


def spread(scales, sizes):
    flat = scales.flatten().tolist()
    if len(flat) == sum(sizes):
        return flat
    return (
        flat * sum(sizes) if len(flat) == 1 else [x for x, size in zip(flat, sizes, strict=True) for _ in range(size)]
    )


def plain(layer, row, residual):
    attention, block = layer.self_attn, layer.block_sparse_moe
    experts, ranks = block.experts, block.experts.tp_size
    residual = row if residual is None else [a + b for a, b in zip(row, residual, strict=True)]
    if layer.use_int_w8a8:
        qkv = linear(
            norm(residual), attention.qkv_proj.weight.t().tolist(), spread(attention.qkv_proj.weight_scale, [Q, KV, KV])
        )
        mixed = [2 * q + 3 * qkv[Q] - qkv[-1] for q in qkv[:Q]]
        hidden = [
            ranks * x
            for x in linear(mixed, attention.o_proj.weight.t().tolist(), spread(attention.o_proj.weight_scale, [WIDTH]))
        ]
    else:
        hidden = [3 * x for x in norm(residual)]
    residual = [a + b for a, b in zip(hidden, residual, strict=True)]
    hidden = norm(residual)
    if not layer.use_int_w8a8:
        return [x - 1 for x in hidden], residual
    odds = [math.exp(sum(a * b for a, b in zip(hidden, gate, strict=True))) for gate in block.gate.weight.tolist()]
    chosen = sorted(range(EXPERTS), key=odds.__getitem__)[-2:]
    total = [0.0] * WIDTH
    for expert in chosen:
        both = linear(
            hidden, experts.w13_weight[expert].tolist(), spread(experts.w13_weight_scale[expert], [INNER, INNER])
        )
        active = [a / (1 + math.exp(-a)) * b for a, b in zip(both[:INNER], both[INNER:], strict=True)]
        out = linear(active, experts.w2_weight[expert].tolist(), spread(experts.w2_weight_scale[expert], [WIDTH]))
        share = odds[expert] / sum(odds[each] for each in chosen)
        total = [a + ranks * share * b for a, b in zip(total, out, strict=True)]
    return total, residual


def layer_norm(hidden, residual=None):
    summed = hidden if residual is None else hidden + residual
    normed = summed / (summed.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt()
    return normed if residual is None else (normed, summed)


class Attention(Part):
    def __call__(self, *, positions, hidden_states, kv_cache, attn_metadata):
        return 3 * hidden_states


class Block(Part):
    def __call__(self, hidden):
        return hidden - 1


def random_layer(quantised, per_channel, ranks):
    def weights(*shape):
        return torch.randint(-127, 128, shape, dtype=torch.int8)

    def scales(each, whole):
        return torch.rand(each if per_channel else whole) / 100

    attention = Attention(
        q_size=Q,
        kv_size=KV,
        qkv_proj=Part(weight=weights(WIDTH, Q + 2 * KV), weight_scale=scales((Q + 2 * KV, 1), (3,))),
        o_proj=Part(weight=weights(Q, WIDTH), weight_scale=scales((WIDTH, 1), (1,))),
        rotary_emb=lambda positions, q, k: (2 * q, 3 * k),
        attn=lambda q, k, v, cache, metadata: q + k[:, :1] - v[:, -1:],
    )
    experts = Part(
        top_k=2,
        tp_size=ranks,
        w13_weight=weights(EXPERTS, 2 * INNER, WIDTH),
        w2_weight=weights(EXPERTS, WIDTH, INNER),
        w13_weight_scale=scales((EXPERTS, 2 * INNER, 1), (EXPERTS, 2)),
        w2_weight_scale=scales((EXPERTS, WIDTH, 1), (EXPERTS,)),
    )
    return Part(
        use_int_w8a8=quantised,
        input_layernorm=layer_norm,
        post_attention_layernorm=layer_norm,
        self_attn=attention,
        block_sparse_moe=Block(gate=Part(weight=torch.randn(EXPERTS, WIDTH)), experts=experts),
    )


# Two cards that hold the same shard.
sys.modules["vllm.distributed"] = Part(tensor_model_parallel_all_reduce=lambda shard: 2 * shard)
torch.manual_seed(1)
cases = list(itertools.product([True, True, False], [True, False], [1, 2], [True, False]))
for quantised, per_channel, ranks, is_first in cases:
    layer, rows = random_layer(quantised, per_channel, ranks), torch.randn(6, WIDTH)
    rows[0] = 0
    residuals = None if is_first else torch.randn(6, WIDTH)
    hidden, residual = mixtral_decoder_layer_forward(layer, None, rows, None, None, residuals)
    for number, row in enumerate(rows.tolist()):
        expected = plain(layer, row, None if is_first else residuals[number].tolist())
        torch.testing.assert_close(
            torch.stack([hidden[number], residual[number]]), torch.tensor(expected), atol=1e-4, rtol=1e-4
        )
print(len(cases), "layers agree")
