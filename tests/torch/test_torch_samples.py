"""The samples' programs, around small models with random weights."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import pliant

WHISPER_SIZES = {"layers": 1, "attention_heads": 1, "ffn_dim": 16}


def sample(name):
    spec = importlib.util.spec_from_file_location(name, Path(__file__).parents[2] / "samples" / f"{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_whisper_from_samples_to_tokens():
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in WHISPER_SIZES.items()}
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 49)
    config = transformers.WhisperConfig(
        d_model=8, vocab_size=50, max_target_positions=24, init_std=0.5, **sizes, **tokens
    )
    whisper = transformers.WhisperForConditionalGeneration(config).eval()
    program = sample("transcribe").Transcriber(whisper, torch.rand(201, 80), [3, 4])
    model, audio = pliant.from_torch(program, torch.randn(900), route="python"), torch.randn(40000)
    assert len(expected := program(audio)) > 1 and model.run([audio])[0].tolist() == expected
    with pytest.raises(pliant.RunError, match="expected at most 480000 samples, found 480001"):
        model.run([torch.zeros(480001)])


def test_a_language_model_with_sampling():
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.3)
    program = sample("sample_text").Writer(transformers.LlamaForCausalLM(config).eval(), end=63)
    model, prompt = pliant.from_torch(program, (torch.arange(4), 3, 0.0), route="python"), torch.arange(9, 20)
    assert model.run([prompt, np.int64(30), np.float64(0)])[0].tolist() == program(prompt, 30, 0.0)
    assert len({tuple(model.run([prompt, np.int64(30), np.float64(2)])[0]) for _ in range(5)}) > 1


def test_a_models_own_generate():
    config = transformers.GPT2Config(
        vocab_size=40, n_embd=8, n_layer=1, n_head=2, initializer_range=0.5, eos_token_id=7
    )
    language_model = transformers.GPT2LMHeadModel(config).eval()

    def generate(prompt):
        return language_model.generate(prompt, max_new_tokens=12, do_sample=False, pad_token_id=0)

    model = pliant.from_torch(generate, torch.tensor([[3, 4, 5]]), [[1]], route="python")
    for prompt in torch.tensor([[9]]), torch.arange(10, 30)[None]:
        np.testing.assert_array_equal(model.run([prompt])[0], generate(prompt))
