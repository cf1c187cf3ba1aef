"""The Mixtral decoder layer that the vendor's vLLM imports and ixformer 0.4.0 lacks, in plain PyTorch.

It has not run on a card.
"""

import torch
from torch.nn import functional


def mixtral_decoder_layer_forward(self, positions, hidden_states, kv_cache, attn_metadata, residual):
    if residual is None:
        residual, hidden = hidden_states, self.input_layernorm(hidden_states)
    else:
        hidden, residual = self.input_layernorm(hidden_states, residual)
    quantised = getattr(self, "use_int_w8a8", False)
    if quantised:
        hidden = _summed(_attention(self.self_attn, positions, hidden, kv_cache, attn_metadata), self)
    else:
        hidden = self.self_attn(
            positions=positions, hidden_states=hidden, kv_cache=kv_cache, attn_metadata=attn_metadata
        )
    hidden, residual = self.post_attention_layernorm(hidden, residual)
    if quantised:
        return _summed(_experts(self.block_sparse_moe, hidden), self), residual
    return self.block_sparse_moe(hidden), residual


def _linear(rows, weight, weight_scale):
    """Quantises each row to int8 and multiplies it by `weight`, which is [in, out]."""
    exact = rows.float()
    scale = exact.abs().amax(dim=-1, keepdim=True) / 127
    scale = torch.where(scale > 0, scale, torch.ones_like(scale))
    quantised = (exact / scale).round().clamp(-127, 127)
    # One scale, one an output, or one for each fused part.
    weight_scale = weight_scale.float().reshape(-1)
    weight_scale = weight_scale.repeat_interleave(weight.shape[-1] // weight_scale.numel())
    return (quantised @ weight.float() * scale * weight_scale).to(rows.dtype)


def _attention(attention, positions, hidden, kv_cache, attn_metadata):
    sizes = [attention.q_size, attention.kv_size, attention.kv_size]
    scale = attention.qkv_proj.weight_scale
    if scale.numel() == len(sizes) != sum(sizes):
        scale = scale.reshape(-1).repeat_interleave(torch.tensor(sizes, device=scale.device))
    query, key, value = _linear(hidden, attention.qkv_proj.weight, scale).split(sizes, dim=-1)
    query, key = attention.rotary_emb(positions, query, key)
    attended = attention.attn(query, key, value, kv_cache, attn_metadata)
    return _linear(attended, attention.o_proj.weight, attention.o_proj.weight_scale)


def _experts(block, hidden):
    experts, rows = block.experts, hidden.reshape(-1, hidden.shape[-1])
    logits = rows @ block.gate.weight.to(rows.dtype).t()
    shares, chosen = logits.float().softmax(dim=-1).topk(experts.top_k, dim=-1)
    shares = shares / shares.sum(dim=-1, keepdim=True)
    total = torch.zeros_like(rows, dtype=torch.float32)
    for expert in chosen.unique().tolist():
        tokens, slots = (chosen == expert).nonzero(as_tuple=True)
        both = _linear(rows[tokens], experts.w13_weight[expert].t(), experts.w13_weight_scale[expert])
        gate, up = both.chunk(2, dim=-1)
        result = _linear(functional.silu(gate) * up, experts.w2_weight[expert].t(), experts.w2_weight_scale[expert])
        total.index_add_(0, tokens, result.float() * shares[tokens, slots, None])
    return total.to(hidden.dtype).reshape(hidden.shape)


def _summed(shard, layer):
    if layer.block_sparse_moe.experts.tp_size <= 1:
        return shard
    from vllm.distributed import tensor_model_parallel_all_reduce

    return tensor_model_parallel_all_reduce(shard)
