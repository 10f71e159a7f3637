"""Uses a package that calls ONNX Runtime's C API, and saves what it finds: use_clients.py TASK RESULT ARGUMENT..."""

import os
import pickle
import sys
import wave
from pathlib import Path

import numpy as np

TEXTS = ["The ferry left the harbour at dawn.", "Yes.", "By noon the islands were a thin grey line behind us."]
PHONEMES = ["ðə fɛɹi lɛft æt dɔn.", "jɛs.", "ðə wɛðɚ wʌz kold, ænd ðə wɔtɚ wʌz stil."]


def find_speech(model, sound):
    import sherpa_onnx

    with wave.open(sound) as file:
        speech = np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768
    pause = np.zeros(16000, np.float32)
    config = sherpa_onnx.VadModelConfig(silero_vad=sherpa_onnx.SileroVadModelConfig(model=model), sample_rate=16000)
    detector = sherpa_onnx.VoiceActivityDetector(config, buffer_size_in_seconds=60)
    audio = np.concatenate([pause, speech, pause, speech / 4, pause])
    for start in range(0, len(audio), 512):
        detector.accept_waveform(audio[start : start + 512])
    detector.flush()
    segments = []
    while not detector.empty():
        segments.append((detector.front.start, len(detector.front.samples)))
        detector.pop()
    return segments


def speak(model, tokens):
    import sherpa_onnx

    voice = sherpa_onnx.OfflineTtsVitsModelConfig(model=model, tokens=tokens, noise_scale=0, noise_scale_w=0)
    speaker = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model=sherpa_onnx.OfflineTtsModelConfig(vits=voice)))
    sounds = []
    for phonemes in PHONEMES:
        config = sherpa_onnx.GenerationConfig()
        config.phoneme_codepoints = [[*map(ord, phonemes)]]
        config.silence_scale = 1  # Shortening the pauses would depend on which samples fall below a threshold.
        sounds.append(np.array(speaker.generate(phonemes, config).samples))
    return sounds


def embed(repository, library):
    import embed_anything

    os.environ["ORT_DYLIB_PATH"] = library  # The crate's own setting, which the package overwrites as it is imported.
    model = embed_anything.EmbeddingModel.from_pretrained_onnx(
        embed_anything.WhichModel.Bert, hf_model_id=repository, path_in_repo="onnx/model.onnx"
    )
    return [
        np.array([found.embedding for found in embed_anything.embed_query(texts, model)]) for texts in (TEXTS, ["No"])
    ]


def generate(folder):
    import onnxruntime_genai as genai

    genai.disable_telemetry_events()
    model, sequences = genai.Model(folder), []
    for in_place in (False, True):
        settings = genai.GeneratorParams(model)
        settings.set_search_options(past_present_share_buffer=in_place, min_length=24, max_length=24)
        generator = genai.Generator(model, settings)
        generator.append_tokens([1, 5, 9])
        while not generator.is_done():
            generator.generate_next_token()
        sequences.append(generator.get_sequence(0).tolist())
    return sequences


if __name__ == "__main__":
    task = {task.__name__: task for task in (find_speech, speak, embed, generate)}[sys.argv[1]]
    Path(sys.argv[2]).write_bytes(pickle.dumps(task(*sys.argv[3:])))
