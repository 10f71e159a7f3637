"""The direct, Winograd and depthwise kernels, at the sizes where each changes its way. Expected values are numpy's."""

import numpy as np
import pytest
from harness import assert_same, check_node, integers, load, normal, parse
from numpy.testing import assert_array_equal

import pliant


def convolved(x, w, bias, pads, strides=None, dilations=None, group=1):
    """In float64, a tap at a time."""
    ones = [1] * (x.ndim - 2)
    strides, dilations = np.array(strides or ones), np.array(dilations or ones)
    x = np.pad(np.float64(x), [(0, 0), (0, 0), *np.reshape(pads, (2, -1)).T])
    positions = (x.shape[2:] - (np.array(w.shape[2:]) - 1) * dilations - 1) // strides + 1
    y = 0
    with np.errstate(invalid="ignore"):
        for tap in np.ndindex(w.shape[2:]):
            met = x[..., *map(slice, tap * dilations, tap * dilations + (positions - 1) * strides + 1, strides)]
            y += w[..., *tap].reshape(group, -1, w.shape[1]) @ met.reshape(len(x), group, w.shape[1], positions.prod())
    return np.float32(y.reshape(len(x), len(w), *positions) + bias.reshape(-1, *ones))


class Layer:
    """A convolution of any batch and image, with sums of about 1."""

    def __init__(self, channels, outputs, taps, **attributes):
        shape = (outputs, channels // attributes.get("group", 1), *taps)
        self.w, self.bias = normal(*shape) / np.float32(np.sqrt(np.prod(shape[1:]))), normal(outputs)
        self.channels, self.attributes = channels, attributes
        listed = ", ".join(f"{name} = {value}" for name, value in attributes.items())
        graph = f"(float[n, {channels}{', ?' * len(taps)}] x) => (y) {{ y = Conv<{listed}>(x, w, bias) }}"
        self.source = parse(graph, w=self.w, bias=self.bias)
        self.model = load(self.source, threads=2)

    def check(self, x):
        assert_same(self.model.run([x])[0], convolved(x, self.w, self.bias, **self.attributes))

    def check_images(self, *images):
        for batch, image in enumerate(images, 1):
            self.check(normal(batch, self.channels, *image))


DIRECT = {
    "uneven padding": (3, 17, [3, 5], {"pads": [0, 4, 2, 1]}, [(9, 23), (1, 1)]),
    "strides and dilations": (8, 48, [3, 2], {"pads": [2, 0, 1, 3], "strides": [2, 3], "dilations": [2, 3]}, [(9, 40)]),
    "a kernel larger than the input": (16, 15, [7, 7], {"pads": [3] * 4}, [(2, 3), (1, 1), (8, 8)]),
    "patches of only padding": (7, 9, [2], {"pads": [20, 30]}, [(5,), (0,)]),
    "three axes": (9, 20, [2, 3, 3], {"pads": [1, 0, 2, 0, 1, 1], "strides": [1, 2, 1]}, [(3, 6, 7), (1, 2, 1)]),
    "four axes": (2, 3, [2, 2, 1, 3], {"pads": [1, 0, 0, 1, 0, 1, 0, 1]}, [(2, 3, 2, 4)]),
    "more taps than a block": (1, 5, [15, 15], {"pads": [7] * 4, "dilations": [1, 2]}, [(16, 31)]),
    "a run longer than a block": (769, 20, [3], {"pads": [1, 1]}, [(19,), (1,)]),
    "sums in parts": (1025, 33, [3, 3], {"pads": [1] * 4, "strides": [2, 2]}, [(7, 6)]),
    "a few groups": (34, 34, [3, 3], {"pads": [1] * 4, "group": 2}, [(6, 11), (1, 2)]),
    "many groups": (128, 96, [3, 3], {"pads": [1] * 4, "group": 32}, [(6, 11), (1, 2)]),
}


@pytest.mark.parametrize("name", DIRECT)
def test_direct(name):
    channels, outputs, taps, attributes, images = DIRECT[name]
    Layer(channels, outputs, taps, **attributes).check_images(*images)


@pytest.mark.parametrize("far", [2**20 - 1, 2**20])
def test_padding_on_either_side_of_what_the_kernel_takes(far):
    Layer(2, 3, [3], pads=[far, far], strides=[far // 2], dilations=[2]).check_images((6,))


@pytest.mark.parametrize("group", [1, 16])
def test_an_empty_batch(group):
    Layer(16, 16, [3, 3], pads=[1] * 4, group=group).check(normal(0, 16, 20, 20))


@pytest.mark.parametrize("group", [1, 16])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_padding_and_weights_that_are_known_at_run_time(auto_pad, group):
    w = normal(16, 16 // group, 4, 3) / 8
    check_node("Conv", normal(2, 16, 9, 14), w, auto_pad=auto_pad, strides=[2, 2], group=group)


@pytest.mark.parametrize(
    ("channels", "outputs", "pads"), [(32, 48, [1] * 4), (113, 65, [0, 2, 1, 0]), (145, 33, [6, 1, 0, 5])]
)
def test_winograd_with_tiles_and_channels_left_over(channels, outputs, pads):
    Layer(channels, outputs, [3, 3], pads=pads).check_images((37, 30), (7, 6), (2, 41), (13, 13))


@pytest.mark.parametrize("group", [1, 64], ids=["winograd", "depthwise"])
@pytest.mark.parametrize("image", [(6, 6), (23, 21)])
def test_a_pixel_that_is_not_finite_reaches_only_its_neighbours(group, image):
    x = normal(3, 64, *image)
    x[0, 5, 3, 4], x[1, 63, 0, 0], x[1, 0, -1, -2] = np.nan, np.inf, -np.inf
    Layer(64, 64, [3, 3], pads=[1] * 4, group=group).check(x)


@pytest.mark.parametrize(
    ("channels", "taps", "stride", "dilation"),
    [
        (8, 3, 1, 1),
        (17, 3, 2, 1),
        (113, 5, 1, 1),
        (16, 5, 2, 1),
        (24, 7, 1, 1),
        (33, 3, 1, 3),
        (9, 4, 3, 2),
        (7, 3, 1, 1),
    ],
)
def test_depthwise(channels, taps, stride, dilation):
    pads = [taps * dilation, taps // 2 * dilation, 0, taps * dilation - 1]
    layer = Layer(
        channels, channels, [taps] * 2, pads=pads, strides=[stride] * 2, dilations=[dilation] * 2, group=channels
    )
    layer.check_images((5, 45), (1, 1), (9, 8))


@pytest.mark.parametrize(("outputs", "image"), [(768, (50,)), (768, (3, 4, 9)), (2 * 768, (5, 6))])
def test_depthwise_of_other_ranks_and_with_two_filters_for_a_channel(outputs, image):
    Layer(768, outputs, [3] * len(image), pads=[1, 1] * len(image), group=768).check_images(image)


@pytest.mark.parametrize(("group", "stride"), [(1, 1), (1, 2), (2, 3), (32, 1), (32, 2)])
def test_transposed(group, stride):
    x, w = normal(2, 32, 13, 14), normal(32, 32 // group, 3, 3) / 16
    check_node("ConvTranspose", x, w, normal(32), constant=[1, 2], strides=[stride] * 2, pads=[1, 0, 2, 1], group=group)


@pytest.mark.parametrize(
    ("taps", "group"), [(3, 1), (2, 1), (2, 8), (3, 64)], ids=["winograd", "direct", "grouped", "depthwise"]
)
def test_bits_depend_on_neither_the_threads_nor_the_batch(taps, group):
    layer, x = Layer(64, 64, [taps] * 2, pads=[1] * 4, group=group), normal(3, 64, 27, 29)
    layer.check(x)
    (together,), one_thread = layer.model.run([x]), load(layer.source, threads=1)
    assert_array_equal(np.concatenate([one_thread.run([item[None]])[0] for item in x]), together)


def test_winograd_over_narrow_weights():
    codes, scale, x = integers(-127, 128, 70, 48, 3, 3, dtype=np.int8), np.float32(2**-11), normal(2, 48, 19, 22)
    x[1, 7, 9, 9] = np.nan
    graph = "(float[n, 48, h, v] x) => (y) { w = DequantizeLinear(codes, scale)  y = Conv<pads = [1, 1, 1, 1]>(x, w) }"
    (y,) = load(parse(graph, codes=codes, scale=scale)).run([x])
    assert_same(y, convolved(x, codes * scale, np.zeros(70), [1] * 4))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1}), ("LpPool", {"p": 3})],
)
def test_a_pool_reads_nothing_outside_its_input(op, attributes):
    """Every element is negative, so a zero for the padding would be the largest."""
    x = -1 - abs(normal(2, 17, 8, 9))
    check_node(op, x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1, **attributes)


def test_text_without_a_window_takes_whole_patches(tmp_path):
    (tmp_path / "model.pir").write_text("""func @main(%x: f32[40, 6], %w: f32[2, 9, 5], %c: f32[2, 5]) {
      %a: f32[38, 2, 3, 3] = view %x[i0 + i2, 3 * i1 + i3]
      %p: f32[2, 1, 9, 16] = pack %w
      %y: f32[38, 2, 5] = convolve %a, %p, %c
      return %y
    }""")
    x, w, c = normal(40, 6), normal(2, 9, 5), normal(2, 5)
    patches = np.lib.stride_tricks.sliding_window_view(x.reshape(40, 2, 3), 3, 0)
    expected = np.einsum("mgrt,gtrn->mgn", patches, w.reshape(2, 3, 3, 5)) + c
    assert_same(pliant.load(tmp_path / "model.pir").run([x, w, c])[0], expected)


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ("3, 0, 1, 1", "a stride and a dilation of at least 1"),
        ("3, 1, -1, 1", "a stride and a dilation of at least 1"),
        ("3, 1, 1, 1, 3, 1, 1, 1", "8 sizes for a window"),
        ("3, 1, 1, 1, 0", "narrow weights need 3 numbers"),
        ("4, 1, 1, 1", r"expected f32\[4, 8\]"),
    ],
)
def test_text_with_a_wrong_window_is_refused(tmp_path, window, message):
    (tmp_path / "model.pir").write_text(f"""func @main(%x: f32[1, 1, 9, 8], %w: f32[3, 8]) {{
      %y: f32[1, 9, 1, 8] = convolve %x, %w, {window}
      return %y
    }}""")
    with pytest.raises(pliant.ModelError, match=message):
        pliant.load(tmp_path / "model.pir")
