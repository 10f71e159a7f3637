"""The sample that passes a sound file through a model."""

import re
import subprocess
import wave

import numpy as np
import onnx
import pytest
from audio_models import amplifier
from harness import normal, onnx_runtime, parse
from numpy.testing import assert_allclose

pytestmark = pytest.mark.unsanitized  # Those builds leave the sample out.


def write_wav(path, samples, width):
    """`samples` is [frames, channels], between -1 and 1. Gives them as they were rounded."""
    scale = 2 ** (8 * width - 1)
    codes = np.round(samples * scale).astype("<i4")
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], width, 48000, 0, "NONE", ""))
        file.writeframes(codes[..., None].view(np.uint8)[..., :width].tobytes())
    return np.float32(codes / scale)


def read_wav(path):
    with wave.open(str(path)) as file:
        width, data = file.getsampwidth(), np.frombuffer(file.readframes(file.getnframes()), np.uint8)
        words = np.pad(data.reshape(-1, file.getnchannels(), width), [(0, 0), (0, 0), (4 - width, 0)])
        return words.view("<i4")[..., 0] / 2**31


def stream_wav(folder):
    return subprocess.run(
        ["stream_wav", "model.pliant", "in.wav", "out.wav"], cwd=folder, capture_output=True, text=True
    )


LOOKING_AHEAD = parse(
    """(float[batch, 1, samples] x) => (y) {
        wide = Conv<pads = [100, 100], dilations = [100]>(x, spread)
        bent = Tanh(wide)
        y = Conv<pads = [2, 0]>(bent, mix)
    }""",
    spread=normal(8, 1, 3),
    mix=normal(1, 8, 3) / 4,
)
MODELS = {"amplifier": (amplifier(), (-1, 1, 1), 2, 3), "looking ahead": (LOOKING_AHEAD, (1, 1, -1), 1, 3)}


@pytest.mark.parametrize(("model", "shape", "channels", "width"), MODELS.values(), ids=MODELS)
def test_it_writes_what_onnx_runtime_gives_for_each_channel(cli, tmp_path, model, shape, channels, width):
    onnx.save(model, tmp_path / "model.onnx")
    cli("compile", "model.onnx", "--stateful", "-o", "model.pliant")
    sound = write_wav(tmp_path / "in.wav", np.clip(normal(1000, channels) / 2, -0.999, 0.999), width)
    result = stream_wav(tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(f"16 blocks of 64 samples, {channels} channel(s) at 48000 Hz\n")
    assert ", and 0 late allocations\n" in result.stdout
    worst, share = re.search(
        r"worst block: (\S+) us, which is (\S+)% of its budget of 1333.3 us", result.stdout
    ).groups()
    assert float(share) == pytest.approx(float(worst) / 13.3333, abs=0.1)

    session = onnx_runtime(model)
    expected = np.stack([session.run(None, {"x": channel.reshape(shape)})[0].ravel() for channel in sound.T], 1)
    assert np.abs(expected).max() > 1  # So some samples must be clipped.
    assert_allclose(read_wav(tmp_path / "out.wav"), np.clip(expected, -1, 1), atol=1e-5 + 2 ** (2 - 8 * width))

    (tmp_path / "in.wav").write_text("This is no sound.")
    result = stream_wav(tmp_path)
    assert (result.returncode, result.stderr) == (1, "error: in.wav: Format not recognised.\n")
