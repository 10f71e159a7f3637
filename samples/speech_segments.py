"""Prints where there is speech in a WAV file, by running Silero VAD over it chunk by chunk.

./dev exec pip install --no-deps --target build/silero silero-vad
./dev exec python samples/speech_segments.py build/silero/silero_vad/data/silero_vad.onnx samples/speech.wav

speech.wav is two sentences from espeak-ng, with silence around them.
"""

import argparse
import sys
import wave
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

import pliant

CHUNK_SECONDS = 0.032
OVERLAP_SECONDS = 0.004  # The model sees this much of the chunk before.
SPEECH_STARTS, SPEECH_STOPS = 0.5, 0.35  # Probabilities.
SHORTEST_PAUSE_SECONDS = 0.2


def read_wav(path: str) -> tuple[NDArray[np.float32], int]:
    """The samples, mixed down to one channel, and their rate."""
    with wave.open(path) as file:
        if file.getsampwidth() != 2 or file.getframerate() not in (8000, 16000):
            raise ValueError(f"{path} must have 16-bit samples at 8 or 16 kHz")
        frames = np.frombuffer(file.readframes(file.getnframes()), np.int16).reshape(-1, file.getnchannels())
        return (frames.mean(axis=1) / 32768).astype(np.float32), file.getframerate()


def speech_probabilities(model: pliant.Model, audio: NDArray[np.float32], rate: int) -> Iterator[float]:
    """One for each chunk. The model's state carries what it has heard from one call to the next."""
    chunk, overlap = round(CHUNK_SECONDS * rate), round(OVERLAP_SECONDS * rate)
    padded = np.pad(audio, (overlap, -len(audio) % chunk))
    state = np.zeros((2, 1, 128), np.float32)
    for start in range(0, len(audio), chunk):
        window = padded[np.newaxis, start : start + overlap + chunk]
        probability, state = model.run({"input": window, "state": state, "sr": np.int64(rate)})
        yield probability.item()


def segments(probabilities: Iterable[float]) -> Iterator[tuple[float, float]]:
    """The start and the end of each stretch of speech, in seconds."""
    start, end = None, 0.0
    for index, probability in enumerate(probabilities):
        now = index * CHUNK_SECONDS
        if start is None and probability >= SPEECH_STARTS:
            start = now
        if probability >= SPEECH_STOPS:
            end = now + CHUNK_SECONDS
        elif start is not None and now - end >= SHORTEST_PAUSE_SECONDS:
            yield start, end
            start = None
    if start is not None:
        yield start, end


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="silero_vad.onnx, or an executable compiled from it")
    parser.add_argument("wav")
    arguments = parser.parse_args()
    try:
        audio, rate = read_wav(arguments.wav)
        model = pliant.load(arguments.model, threads=1)
    except (pliant.Error, OSError, EOFError, ValueError, wave.Error) as error:
        sys.exit(f"error: {error}")
    for start, end in segments(speech_probabilities(model, audio, rate)):
        print(f"speech from {start:.2f} s to {end:.2f} s")


if __name__ == "__main__":
    main()
