"""Modules that were written for whole signals give the same result in chunks."""

import numpy as np
import pytest
import torch
from programs.core import KalmanByHand, Mamba, tracks
from routes import Function, assert_same
from streaming_models import Codec, Conformer, Denoiser, Separator, Smoother

import pliant


def stream_of(module, x, dynamic, **options):
    return pliant.from_torch(module.eval(), x, [dynamic], stateful=True, threads=1, **options).stream()


def in_chunks(stream, x, axis, longest):
    """The outputs of each call and of the flush. Halfway, the stream is saved, reset and restored."""
    cuts = np.cumsum(np.random.default_rng(longest).integers(1, longest + 1, x.shape[axis]))
    chunks, results = np.split(x.numpy(), cuts[cuts < x.shape[axis]], axis), []
    for number, chunk in enumerate(chunks):
        if number == len(chunks) // 2:
            saved = stream.save()
            stream.reset()
            stream.restore(saved)
        results.append(stream.run([chunk]))
    return [*results, stream.flush()]


# The module, the shape of a signal, the time axes of the input and the output, and the delay.
MODELS = {
    "separator": (Separator, (2, 203), 1, 2, 4),
    "codec": (Codec, (2, 1, 205), 2, 2, 11),
    "denoiser": (Denoiser, (2, 202), 1, 1, 12),
    "conformer": (lambda: Conformer(6, 2), (2, 81, 9), 1, 1, 4),
    "causal conformer": (lambda: Conformer(None, 0), (2, 81, 9), 1, 1, 0),
    "selective scan": (Mamba, (2, 40, 32), 1, 1, 0),
    "cumulative": (lambda: Function(lambda x: x.logcumsumexp(1) + x.cummax(1)[0]), (2, 40), 1, 1, 0),
    "assigning loop": (Smoother, (2, 40, 3), 1, 1, 0),
}


@pytest.mark.parametrize(("build", "shape", "axis", "output_axis", "delay"), MODELS.values(), ids=MODELS)
def test_chunks_equal_the_whole(build, shape, axis, output_axis, delay):
    module, x = build(), torch.randn(shape)
    stream = stream_of(module, x, [0, axis])
    for signal, longest in [(x, 1), (x[:1].narrow(axis, 0, shape[axis] - 3), 30)]:
        chunks = [outputs[0] for outputs in in_chunks(stream, signal, axis, longest)]
        assert_same(np.concatenate(chunks, output_axis), module(signal), 1e-4)
    assert stream.delay == delay


def test_a_kalman_filter_gives_its_means_in_chunks_and_its_last_covariance():
    module, (track,) = KalmanByHand(), tracks()[1]
    results = in_chunks(stream_of(module, track, [0]), track, 0, 4)
    assert_same((np.concatenate([means for means, _ in results]), results[-1][1]), module(track), 1e-4)
