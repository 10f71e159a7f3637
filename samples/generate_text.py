"""Continues a text with a language model, token by token, keeping a key-value cache.

./dev models distilgpt2
./dev exec pip install tokenizers==0.22.2 huggingface_hub
./dev exec python samples/generate_text.py build/models/distilgpt2 "The ferry left at dawn, and"

`optimum-cli export onnx --task text-generation-with-past --model NAME FOLDER` makes such a folder for other models.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import pliant

CANDIDATES = 40  # Only this many of the likeliest tokens are drawn from.


def load(name: str) -> tuple[pliant.Model, Tokenizer, NDArray[np.int64]]:
    """The model, its tokenizer, and the tokens that end a text."""
    wanted = ["config.json", "tokenizer.json", "model.onnx*", "onnx/model.onnx*"]
    folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=wanted))
    ends = np.ravel(json.loads((folder / "config.json").read_bytes()).get("eos_token_id", []))
    model = pliant.load(folder / ("onnx/model.onnx" if (folder / "onnx").is_dir() else "model.onnx"))
    return model, Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes()), ends


def choose(logits: NDArray[np.float32], temperature: float, random: np.random.Generator) -> int:
    """Adding Gumbel noise and taking the largest draws from the softmax."""
    likeliest = np.argpartition(logits, -CANDIDATES)[-CANDIDATES:]
    return int(likeliest[np.argmax(logits[likeliest] + temperature * random.gumbel(size=CANDIDATES))])


def generate(model: pliant.Model, prompt: list[int], temperature: float, seed: int | None) -> Iterator[int]:
    """The first run reads the whole prompt, and each later one a single token. One compiled model serves both."""
    random = np.random.default_rng(seed)
    cache = {
        port.name: np.zeros((1, int(port.shape[1] or 0), 0, int(port.shape[3] or 0)), port.dtype)
        for port in model.inputs
        if port.name.startswith("past_key_values") and port.shape
    }
    if not cache:
        raise ValueError("the model has no inputs named past_key_values: export it with its cache")
    tokens, length = prompt, len(prompt)
    while True:
        known = cache | {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(length - len(tokens), length)[np.newaxis],
        }
        results = model.run({port.name: known.get(port.name) for port in model.inputs})
        outputs = {port.name: result for port, result in zip(model.outputs, results, strict=True)}
        cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}
        tokens, length = [choose(outputs["logits"][0, -1], temperature, random)], length + 1
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a Hugging Face model, or a folder, with model.onnx and its JSON files")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=60, help="the most to generate (default: %(default)s)")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 takes the likeliest (default: %(default)s)")
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    if not arguments.prompt or arguments.tokens < 0 or arguments.temperature < 0:
        parser.error("the prompt must not be empty, and --tokens and --temperature must not be negative")
    try:
        model, tokenizer, ends = load(arguments.model)
        prompt = tokenizer.encode(arguments.prompt).ids
        tokens = generate(model, prompt, arguments.temperature, arguments.seed)
        text = DecodeStream(prompt, skip_special_tokens=True)  # A character may span several tokens.
        print(arguments.prompt, end="", flush=True)
        for token in takewhile(lambda token: token not in ends, islice(tokens, arguments.tokens)):
            print(text.step(tokenizer, token) or "", end="", flush=True)
        print()
    except (pliant.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
