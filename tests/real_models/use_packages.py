"""Uses silero-vad or rapidocr as their users do, on one runtime, and pickles the results.

use_packages.py (pliant | onnxruntime) (silero | rapidocr) FILE
"""

import importlib
import pickle
import sys
import wave
from pathlib import Path

import numpy as np

LINES = ["The ferry left the harbour at dawn", "Gate 12, platform 4", "Tickets cost 4.50 each"]


def silero():
    import silero_vad
    import torch

    with wave.open(str(Path(__file__).parents[2] / "samples/speech.wav")) as file:
        audio = torch.from_numpy(np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768))
    results = {}
    for opset, rate in [(16, 16000), (16, 8000), (15, 16000)]:
        model = silero_vad.load_silero_vad(onnx=True, opset_version=opset)
        clip = audio[:: 16000 // rate]
        batch = torch.stack([clip, clip.flip(0), clip / 4])
        results[opset, rate] = {
            "speech": silero_vad.get_speech_timestamps(clip, model, sampling_rate=rate),
            "probabilities": model.audio_forward(batch, rate).numpy(),
        }
    model = silero_vad.load_silero_vad(sequence=True, max_frames=50)
    results["sequence"] = {
        "speech": silero_vad.get_speech_timestamps_sequence(audio.numpy(), model),
        "probabilities": model.audio_forward(audio.numpy()),
    }
    return results


def rapidocr():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    engine, results = RapidOCR(), {}
    for size, lines, angle in [((640, 240), LINES, 0), ((420, 90), LINES[1:2], 0), ((600, 330), LINES, 180)]:
        page = Image.new("RGB", size, "white")
        ImageDraw.Draw(page).multiline_text((20, 20), "\n".join(lines), "black", ImageFont.load_default(32), spacing=36)
        read = engine(np.array(page.rotate(angle)))
        results[size] = {"written": lines, "read": read.txts, "boxes": read.boxes, "scores": read.scores}
    return results


if __name__ == "__main__":
    runtime, package, destination = sys.argv[1:]
    sys.modules["onnxruntime"] = importlib.import_module(runtime)  # The one line that tries Pliant.
    results = {"silero": silero, "rapidocr": rapidocr}[package]()
    mapped = Path("/proc/self/maps").read_text()
    loaded = [name for name in ("pliant", "onnxruntime") if f"/lib{name}_" in mapped or f"/{name}_pybind" in mapped]
    Path(destination).write_bytes(pickle.dumps((loaded, results)))
