"""A language model of one layer with random weights, in the folder layout of onnxruntime-genai."""

import json

import numpy as np
import onnx

GRAPH = """<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
decoder (int64[b, n] input_ids, int64[b, total] attention_mask,
         float[b, 2, past, 16] "past_key_values.0.key", float[b, 2, past, 16] "past_key_values.0.value")
     => (float[b, n, 50] logits, float[b, 2, total, 16] "present.0.key", float[b, 2, total, 16] "present.0.value")
<int64[1] axes = {1}, int64 one = {1}> {
    h = Gather(embedding, input_ids)
    q = MatMul(h, wq)
    k = MatMul(h, wk)
    v = MatMul(h, wv)
    lengths = ReduceSum<keepdims = 0>(attention_mask, axes)
    last = Sub(lengths, one)
    last32 = Cast<to = 6>(last)
    shape = Shape(attention_mask)
    width = Gather(shape, one)
    width32 = Cast<to = 6>(width)
    attended, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(
        q, k, v, "past_key_values.0.key", "past_key_values.0.value", last32, width32)
    sum = Add(h, attended)
    logits = MatMul(sum, head)
}"""


def write_decoder(folder):
    model, random = onnx.parser.parse_model(GRAPH), np.random.default_rng(0)
    for name, shape in {
        "embedding": (50, 32),
        "wq": (32, 32),
        "wk": (32, 32),
        "wv": (32, 32),
        "head": (32, 50),
    }.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, "f") / 4, name))
    onnx.save(model, folder / "model.onnx")
    decoder = {"filename": "model.onnx", "head_size": 16, "hidden_size": 32, "num_hidden_layers": 1}
    decoder |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    about = {"type": "llama", "vocab_size": 50, "context_length": 64, "pad_token_id": 0, "eos_token_id": 49}
    (folder / "genai_config.json").write_text(json.dumps({"model": about | {"decoder": decoder}}))
