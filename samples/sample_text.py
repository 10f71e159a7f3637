"""Compiles a language model together with its sampling loop into one executable, and continues a text with it.

python samples/sample_text.py "The ferry left at dawn, and" smollm.pliant

It needs PyTorch and transformers. The executable takes the prompt's token ids, and gives those that follow.
"""

import argparse
import sys
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import pliant

CANDIDATES = 40  # Only this many of the likeliest tokens are drawn from.


class Writer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, language_model: Any, end: int) -> None:
        super().__init__()
        self.language_model, self.end = language_model, end

    def forward(self, prompt: Any, count: int, temperature: float) -> list[int]:
        cache, latest, tokens = None, prompt[None], []
        for _ in range(count):
            step = self.language_model(latest, past_key_values=cache, use_cache=True, logits_to_keep=1)
            logits = step.logits[0, -1]
            if temperature > 0:
                likeliest = logits.topk(CANDIDATES)
                token = int(likeliest.indices[torch.multinomial((likeliest.values / temperature).softmax(0), 1)])
            else:
                token = int(logits.argmax())
            if token == self.end:
                break
            tokens.append(token)
            cache, latest = step.past_key_values, torch.tensor([[token]])
        return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt")
    parser.add_argument("executable", help="the file to write")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Hugging Face model or a folder"
    )
    parser.add_argument("--tokens", type=int, default=60, help="the most to generate (default: %(default)s)")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 takes the likeliest (default: %(default)s)")
    parser.add_argument("--weights", choices=["int8", "int4", "f16", "bf16"], help="rounds the weights")
    arguments = parser.parse_args()
    if not arguments.prompt or arguments.tokens < 0 or arguments.temperature < 0:
        parser.error("the prompt must not be empty, and --tokens and --temperature must not be negative")
    try:
        tokenizer = AutoTokenizer.from_pretrained(arguments.model)
        writer = Writer(
            AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32), tokenizer.eos_token_id
        )
        prompt = np.array(tokenizer.encode(arguments.prompt))
        # The model is checked against PyTorch on the example, so a short greedy one is quickest.
        model = pliant.from_torch(writer, (prompt, 3, 0.0), {"prompt": {0: "length"}}, weights=arguments.weights)
        model.save(arguments.executable)
        (tokens,) = model.run([prompt, np.int64(arguments.tokens), np.float64(arguments.temperature)])
        print(arguments.prompt + tokenizer.decode(tokens))
    except (pliant.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
