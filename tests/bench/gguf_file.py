"""Writes a Llama model in llama.cpp's format, with the weights of its export by Optimum."""

import json
from pathlib import Path

import gguf
import numpy as np
import onnx
from onnx.numpy_helper import to_array

NORMS = {"input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm"}
MATRICES = {
    "self_attn/q_proj": "attn_q",
    "self_attn/k_proj": "attn_k",
    "self_attn/v_proj": "attn_v",
    "self_attn/o_proj": "attn_output",
    "mlp/gate_proj": "ffn_gate",
    "mlp/up_proj": "ffn_up",
    "mlp/down_proj": "ffn_down",
}


def interleave_halves(matrix: np.ndarray, depth: int) -> np.ndarray:
    """transformers rotates a feature with the one half a head away, and llama.cpp with its neighbour."""
    return matrix.reshape(-1, 2, depth // 2, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def named_tensors(graph: onnx.GraphProto, layers: int, depth: int) -> dict[str, np.ndarray]:
    """There is no matrix for the logits: the model ties it to the embeddings, which llama.cpp then uses."""
    weights = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    matrices = {node.name: weights.get(node.input[1]) for node in graph.node if node.op_type == "MatMul"}
    tensors = {"token_embd": weights["model.embed_tokens.weight"], "output_norm": weights["model.norm.weight"]}
    for layer in range(layers):
        for module, name in NORMS.items():
            tensors[f"blk.{layer}.{name}"] = weights[f"model.layers.{layer}.{module}.weight"]
        for module, name in MATRICES.items():
            matrix = matrices[f"/model/layers.{layer}/{module}/MatMul"].T
            is_rotated = name in ("attn_q", "attn_k")
            tensors[f"blk.{layer}.{name}"] = interleave_halves(matrix, depth) if is_rotated else matrix
    return tensors


def write_gguf(source: Path, path: Path) -> None:
    config = json.loads(source.with_name("config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("none")  # Both engines are given the same tokens, and no text.
    for name, tensor in named_tensors(onnx.load(source).graph, config["num_hidden_layers"], config["head_dim"]).items():
        writer.add_tensor(f"{name}.weight", np.ascontiguousarray(tensor))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
