"""Compiles Whisper, from audio samples to token ids, into one executable, and transcribes a recording with it.

python samples/transcribe.py samples/speech.wav whisper.pliant

It needs PyTorch and transformers. The executable holds the spectrogram, the encoder and the decoding loop, and needs
neither: `pliant run whisper.pliant -i audio=audio.npy` gives the same ids.
"""

import argparse
import sys
import wave
from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import pliant

RATE, SECONDS = 16000, 30  # Whisper always hears this much.
WINDOW, HOP = 400, 160


class Transcriber(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, whisper: Any, mel_filters: Any, prompt: list[int]) -> None:
        super().__init__()
        self.whisper, self.prompt = whisper, prompt
        self.register_buffer("mel_filters", torch.as_tensor(mel_filters, dtype=torch.float32))

    def spectrogram(self, audio: Any) -> Any:
        assert len(audio) <= RATE * SECONDS, f"expected at most {RATE * SECONDS} samples, found {len(audio)}"
        padded = torch.zeros(RATE * SECONDS)
        padded[: len(audio)] = audio
        spectrum = torch.stft(padded, WINDOW, HOP, window=torch.hann_window(WINDOW), return_complex=True)
        levels = (self.mel_filters.T @ spectrum[:, :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (levels.maximum(levels.max() - 8) + 4) / 4

    def forward(self, audio: Any) -> list[int]:
        config = self.whisper.config
        heard = self.whisper.model.encoder(self.spectrogram(audio)[None])
        cache, latest, tokens = None, self.prompt, []
        for _ in range(config.max_target_positions - len(self.prompt)):
            step = self.whisper(decoder_input_ids=torch.tensor([latest]), encoder_outputs=heard, past_key_values=cache)
            token = int(step.logits[0, -1, : config.eos_token_id + 1].argmax())  # The later ids are not text.
            if token == config.eos_token_id:
                break
            tokens.append(token)
            cache, latest = step.past_key_values, [token]
        return tokens


def read_samples(path: str) -> Any:
    with wave.open(path) as recording:
        if (recording.getframerate(), recording.getnchannels(), recording.getsampwidth()) != (RATE, 1, 2):
            raise ValueError(f"{path}: expected one channel of 16-bit samples at {RATE} Hz")
        return np.frombuffer(recording.readframes(recording.getnframes()), "<i2").astype(np.float32) / 32768


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", help=f"a WAV file of at most {SECONDS} seconds")
    parser.add_argument("executable", help="the file to write")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a Hugging Face model or a folder")
    parser.add_argument("--language", default="en")
    arguments = parser.parse_args()
    try:
        audio, processor = read_samples(arguments.recording), WhisperProcessor.from_pretrained(arguments.model)
        processor.tokenizer.set_prefix_tokens(arguments.language, "transcribe", predict_timestamps=False)
        whisper = WhisperForConditionalGeneration.from_pretrained(arguments.model, dtype=torch.float32)
        program = Transcriber(whisper, processor.feature_extractor.mel_filters, processor.tokenizer.prefix_tokens)
        model = pliant.from_torch(program, audio, {"audio": {0: "samples"}})
        model.save(arguments.executable)
        (tokens,) = model.run([audio])
        print(processor.tokenizer.decode(tokens).strip())
    except (pliant.Error, AssertionError, OSError, ValueError, EOFError, wave.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
