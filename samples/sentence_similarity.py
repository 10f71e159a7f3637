"""Ranks sentences by how close they are in meaning to the first one.

./dev exec pip install tokenizers==0.22.2 huggingface_hub
./dev exec python samples/sentence_similarity.py "A cat sleeps." "Shares fell today." "The kitten is napping."
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import pliant

LONGEST_SENTENCE = 256  # In tokens.


def load(name: str) -> tuple[pliant.Model, Tokenizer]:
    wanted = ["tokenizer.json", "model.onnx", "onnx/model.onnx"]
    folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=wanted))
    model = pliant.load(folder / ("onnx/model.onnx" if (folder / "onnx").is_dir() else "model.onnx"))
    tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
    tokenizer.enable_padding()
    tokenizer.enable_truncation(LONGEST_SENTENCE)
    return model, tokenizer


def embed(model: pliant.Model, tokenizer: Tokenizer, sentences: list[str]) -> NDArray[np.float64]:
    """A unit vector for each sentence: the direction of the mean of its tokens' states."""
    encodings = tokenizer.encode_batch(sentences)
    ids, mask = np.array([e.ids for e in encodings]), np.array([e.attention_mask for e in encodings])
    known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    states = model.run({port.name: known.get(port.name) for port in model.inputs})[0]
    sums = (states * mask[..., np.newaxis]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument(
        "--model",
        default="Xenova/all-MiniLM-L6-v2",
        help="a Hugging Face model, or a folder, with tokenizer.json and model.onnx (default: %(default)s)",
    )
    arguments = parser.parse_args()
    try:
        vectors = embed(*load(arguments.model), [arguments.query, *arguments.sentences])
    except (pliant.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    for similarity, sentence in sorted(zip(vectors[1:] @ vectors[0], arguments.sentences, strict=True), reverse=True):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
