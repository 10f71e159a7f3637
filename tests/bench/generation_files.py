"""The forms of SmolLM2 that generation is measured with, and its text. The files are kept beside the model."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import gguf_file
import numpy as np
import onnx
from onnx import helper, numpy_helper
from real_workloads import catalog, fetched
from tokenizers import Tokenizer

LLAMA_CPP = catalog.ROOT / "build" / "llama-cpp"


def export() -> Path:
    return fetched("smollm")[0]


def layer_count() -> int:
    return json.loads(export().with_name("config.json").read_bytes())["num_hidden_layers"]


def cache_pairs() -> dict[str, str]:
    parts = [f"{layer}.{part}" for layer in range(layer_count()) for part in ("key", "value")]
    return {f"present.{part}": f"past_key_values.{part}" for part in parts}


def derived(name: str, write: Callable[[Path], None], *sources: Path) -> Path:
    """Writes the file if it is missing, or older than the export, this script or another of its sources."""
    path = export().with_name(name)
    newest = max(source.stat().st_mtime for source in (export(), Path(__file__), *sources))
    if not path.exists() or path.stat().st_mtime < newest:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            write(Path(folder, name))
            Path(folder, name).replace(path)
    return path


def last_token_export() -> Path:
    """The export, cut where llama.cpp cuts a prompt: only the last token goes on from the last layer's attention."""

    def write(path: Path) -> None:
        model, attended = onnx.load(export()), f"/model/layers.{layer_count() - 1}/Add"
        graph = model.graph
        position, node = next((i, node) for i, node in enumerate(graph.node) if node.name == attended)
        bounds = {"last_token.starts": -1, "last_token.ends": np.iinfo(np.int64).max, "last_token.axes": 1}
        graph.initializer.extend(numpy_helper.from_array(np.array([value]), name) for name, value in bounds.items())
        result, node.output[0] = node.output[0], "all_tokens"
        graph.node.insert(position + 1, helper.make_node("Slice", ["all_tokens", *bounds], [result]))
        graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
        onnx.save(model, path)

    return derived("last_token.onnx", write)


def quantized_gguf(kind: str) -> Path:
    """By llama.cpp's own quantizer with its defaults, which keep 8 bits for the embeddings and the logits' matrix."""
    quantizer = LLAMA_CPP / "bin" / "llama-quantize"

    def write(path: Path) -> None:
        whole = path.with_name("f32.gguf")
        gguf_file.write_gguf(export(), whole)
        done = subprocess.run([quantizer, whole, path, kind], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{done.stderr}llama-quantize could not make {path.name}")

    return derived(f"{kind}.gguf", write, Path(gguf_file.__file__), LLAMA_CPP / "environment.stamp")


def english_tokens() -> np.ndarray:
    """The prose of the language reference that Python's `help` shows, without its code, grammar and tables."""
    paragraphs = [part for name in sorted(topics) for part in topics[name].split("\n\n")]
    prose = [" ".join(part.split()) for part in paragraphs if re.fullmatch(r"[A-Z][^|]{150,}\.\n?", part)]
    text = "\n\n".join(dict.fromkeys(prose))  # Topics share paragraphs, which would be too easy to predict.
    return np.array(Tokenizer.from_file(str(export().with_name("tokenizer.json"))).encode(text).ids)
