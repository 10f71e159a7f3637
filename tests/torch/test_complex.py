"""Complex tensors, Fourier transforms and windows, against eager PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from routes import ALL, Function, assert_same, compiled, feed
from torch import fft
from torch._higher_order_ops import scan
from torch.utils import _pytree

import pliant


def as_pairs(tree):
    def pairs(x):
        return (torch.view_as_real(x.resolve_conj()) if x.is_complex() else x.resolve_neg()).detach()

    return _pytree.tree_map_only(torch.Tensor, pairs, tree)


def check(module, route, cases, tolerance=2e-5):
    module = module if isinstance(module, torch.nn.Module) else Function(module)
    model = compiled(module, route, cases)
    for case in cases:
        expected = module(*case) if isinstance(case, tuple) else module(case)
        assert_same(model.run(feed(as_pairs(case))), as_pairs(expected), tolerance)
    return model


def written(z, x):
    y, spread = z.clone(), torch.zeros(z.size(0), 6, dtype=torch.cfloat)
    y.real.mul_(2)
    y.imag[1:] = x[1:]
    y[0] *= 1j
    y[torch.tensor([1])] = z[:1]
    y.t()[2].add_(1)
    spread[:, 1:5] = y
    spread[:, 0] = x[:, 0]
    torch.view_as_real(spread)[0, 5, 1] = 7
    return y, spread


def rotated(z, x):
    turns = torch.polar(torch.ones_like(x[:, :2]), torch.outer(torch.arange(x.size(0)), torch.tensor([1, 0.1])))
    return torch.view_as_real(torch.view_as_complex(x.reshape(x.size(0), -1, 2)) * turns).flatten(1)


OPERATORS = {
    "moves": lambda z, x: (
        *(z.t().reshape(-1), z[1:, ::2], z[-1], z[None].expand(2, -1, -1), z.mH, z.t().contiguous(), *z.chunk(2, 1)),
        *(torch.cat([z, x], -1), torch.stack([x, z], -1), F.pad(z, (1, 2), value=3), z.flip(-1), z.roll(1, 0)),
        *(z[x > 0], z[:, [3, 0]], torch.where(x > 0, z, 2.0), z.masked_fill(x > 0, 1 - 2j), z.tril(), z.repeat(1, 2)),
        *(torch.ones_like(z), torch.full_like(x, 2j, dtype=torch.cfloat), z.new_zeros(2), z.new_ones(2, dtype=int)),
        *written(z, x),
    ),
    "arithmetic": lambda z, x: (
        *(z + x, 1 - z, -z, z.add(z.flip(0), alpha=2j), z.sum(-1), z.mean(), z.cumsum(0), z.var(0), z.std(), z.norm()),
        *(z * z.flip(0), x * z, z / z.flip(1), z / 2, x / z, z.reciprocal(), z**2, z**-3, z**0.3, z**z, 2**z),
        *(z.exp(), z.log(), z.sqrt(), z.abs(), z.angle(), x.angle(), z.conj(), (z * (x > 0)).sgn(), (z * 1e30).abs()),
        *(
            z.sin(),
            z.cos(),
            z.tanh(),
            z.sigmoid(),
            z == z.conj(),
            z != x,
            z.isclose(z.conj(), atol=1),
            (z / 0).isfinite(),
            rotated(z, x),
        ),
    ),
    "promotion": lambda z, x: (
        *(
            z * x.double(),
            z * x.sum().double(),
            x * z.sum().to(torch.cdouble),
            (x > 0) * 1j,
            x.sum() * 1j,
            x.long() + z,
        ),
        *(x.to(torch.cfloat), z.to(torch.cdouble), (z - z.real).bool(), x.type_as(z), z.sum(dtype=torch.cdouble)),
    ),
    "products": lambda z, x: (
        *(
            z @ z.mH,
            torch.bmm(z[None], z.mT[None]),
            torch.vdot(z[0], z[1]),
            z.addcmul(x, x),
            F.linear(z, z[:2], z[0, :2]),
        ),
        *(
            torch.einsum("ij,ik,ij->jk", z, z, z.conj()),
            torch.addmm(z, z, z.mT @ z, beta=2),
            F.conv1d(z[:2], z[None, :2]),
        ),
    ),
}


@pytest.mark.parametrize("family", OPERATORS)
def test_operators(family):
    cases = [(torch.randn(n, 4), torch.randn(n, 4)) for n in (3, 2, 19)]
    check(lambda x, y: OPERATORS[family](torch.complex(y, x.flip(0)), x), "trace", cases, 1e-4)


def transforms(x):
    z = torch.complex(x, x.flip(-1))
    return (
        *(fft.fft(z), fft.fft(x, dim=1), fft.ifft(x, norm="forward"), fft.ifft(z, 5, 0, "ortho"), fft.rfft(x.double())),
        *(
            fft.rfft(x, 2 * x.size(2)),
            fft.irfft(z),
            fft.irfft(z, x.size(2)),
            fft.hfft(z, 7),
            fft.ihfft(x, norm="ortho"),
        ),
        *(fft.fft2(z), fft.rfft2(x, norm="forward"), fft.irfft2(z, (4, -1)), fft.ifftn(z, (3, 6)), fft.rfftn(x)),
        *(fft.hfftn(z, dim=(2, 0)), fft.ihfft2(x), fft.fftshift(z), fft.ifftshift(x, -1), fft.fft((x * 3).long())),
        *(fft.fftfreq(x.size(2), 0.5), fft.rfftfreq(x.size(2))),
    )


def test_transforms():
    check(transforms, "trace", [torch.randn(shape) for shape in [(2, 3, 8), (3, 2, 21), (2, 7, 22), (2, 1, 3)]], 1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 5e-6), (torch.float64, 1e-13)])
def test_every_length(dtype, tolerance):
    def there_and_back(x):
        half = fft.rfft(x, norm="ortho")
        return half, fft.irfft(half, x.size(1), norm="ortho"), fft.ifft(torch.complex(x, x.flip(0)), norm="ortho")

    shapes = [*((5, n) for n in (*range(40, 0, -1), 210, 400, 1009)), (1, 65536), (1, 100003)]
    check(there_and_back, "trace", [torch.randn(shape, dtype=dtype) for shape in shapes], tolerance)


def test_a_row_does_not_disturb_its_neighbours():
    x = torch.randn(5, 12) * torch.tensor([1e20, 1e-20, torch.nan, 1, 0])[:, None]
    (found,) = compiled(Function(lambda x: fft.rfft(x)), "trace", [x]).run([x])
    assert_same([found[1] * 1e20, found[3:]], as_pairs([fft.rfft(x[1]) * 1e20, fft.rfft(x[3:])]))


def short_time(x):
    window, z = torch.hamming_window(12), torch.complex(x, x.flip(1))
    half, whole = torch.stft(x, 16, 4, 12, window, return_complex=True), torch.stft(z, 15, 5, 12, window)
    return (
        *(half, whole, torch.stft(x[0], 8, pad_mode="constant", normalized=True, onesided=False, return_complex=False)),
        torch.stft(x, 16, 3, 12, window, center=False, return_complex=True, align_to_window=True),
        torch.stft(x, 12, 5, window=window * (1 + 1j), center=False),
        torch.ops.aten.stft.center(x, 8, return_complex=True),
        *(torch.istft(half, 16, 4, 12, window), torch.istft(half[0], 16, 1, 12, window, normalized=True)),
        *(torch.istft(half, 16, 5, center=False, length=200), torch.istft(whole, 15, 5, 12, window, length=x.size(1))),
        torch.istft(whole, 15, 5, 12, window, return_complex=True),
    )


def test_short_time_transforms():
    check(short_time, "trace", [torch.randn(shape) for shape in [(2, 40), (1, 17), (3, 101)]])


def test_both_forms_of_stft_keep_their_defaults():
    forms = torch.ops.aten.stft.default, torch.ops.aten.stft.center
    check(lambda x: [form(x, 8, return_complex=True) for form in forms], "export", [torch.randn(20)])


def test_windows():
    def windows(x):
        kinds = (
            torch.hann_window,
            torch.hamming_window,
            torch.blackman_window,
            torch.bartlett_window,
            torch.kaiser_window,
        )
        return (
            *(kind(x.size(0), periodic) for kind in kinds for periodic in (True, False)),
            torch.hamming_window(x.size(0), True, 0.6, 0.4),
            torch.kaiser_window(x.size(0), False, 200.0, dtype=torch.float64),
        )

    check(windows, "trace", [torch.ones(n) for n in (8, 0, 1, 2, 33)], 1e-6)


class Filter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(3, 9, 2, dtype=torch.cfloat)[1:].permute(2, 0, 1))
        self.register_buffer("window", torch.hann_window(16))
        self.gain = 0.5 - 2j

    def forward(self, x):
        spectrum = torch.stft(x, 16, 8, window=self.window, return_complex=True)
        mixed = torch.einsum("ift,iof->oft", spectrum, self.weight) * self.gain + torch.exp(-1j * spectrum.abs())
        return torch.istft(mixed, 16, 8, window=self.window, length=x.size(1)), mixed.to(torch.complex128) * (1 - 2j)


@pytest.mark.parametrize("route", ALL)
def test_weights_and_numbers(route):
    lengths = [64] if route == "export" else [64, 41]  # torch.export fixes the length that istft is given.
    check(Filter(), route, [torch.randn(2, n) for n in lengths], 1e-4)


class Recurrence(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("decay", torch.randn(3, dtype=torch.cfloat).sgn().conj())

    def forward(self, x):
        state, states = torch.zeros_like(self.decay), []
        for row in x:
            state = state * self.decay + row
            if row.sum() > 0:
                state = state.conj()
            states.append(state)
        z = torch.stack(states, -1)
        return z, states[-1], z.dim(), z.numel(), len(z), z.is_complex(), z.is_floating_point(), z.dtype == torch.cfloat


def test_loops_branches_and_lists():
    check(Recurrence(), "script", [torch.randn(n, 3) for n in (4, 1, 9)])


def test_an_exported_scan():
    def step(state, row):
        state = state * 0.5j + row
        return state, state.abs()

    check(lambda z: scan(step, torch.zeros_like(z[0]), z), "export", [torch.randn(4, 3, dtype=torch.cfloat)])


def test_an_exported_input_is_pairs():
    cases = [torch.randn(n, 3, dtype=torch.cdouble) for n in (4, 7)]
    assert check(lambda z: (z * z, z.imag), "export", cases).inputs[0].shape[1:] == (3, 2)


def test_from_torch_checks_complex_tensors():
    z = torch.randn(4, 6, dtype=torch.cfloat)
    model = pliant.from_torch(Function(lambda z: fft.fft(z).conj()), z, dynamic={"inputs_0": [0]}, route="export")
    assert_same(model.run([as_pairs(z[:3])]), as_pairs(fft.fft(z[:3]).conj()))


def stale_conjugate(z):
    conjugate = z.conj()
    z.add_(1)
    return conjugate


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z: z.prod(), "prod is not supported for complex"),
        (lambda z: z.real.cumprod(0, dtype=torch.cfloat), "cumprod is not supported for complex"),
        (lambda z: z.real.to(torch.complex32), "complex32"),
        (lambda z: torch.linalg.norm(z.view(2, 2), 2), "only Frobenius"),
        (stale_conjugate, "may share memory"),
    ],
)
def test_what_has_no_complex_form_is_refused(function, message):
    x = torch.randn(4)
    with pytest.raises(pliant.Error, match=message):
        compiled(Function(lambda x: function(fft.fft(x))), "trace", [x]).run([x])


def test_istft_refuses_windows_that_leave_a_gap():
    def restore(x, window):
        return torch.istft(torch.stft(x, 8, 8, return_complex=True), 8, 8, window=window)

    model = compiled(Function(restore), "trace", [(torch.randn(32), torch.ones(8))])
    with pytest.raises(pliant.RunError, match="windows add up to zero"):
        model.run([torch.randn(32), torch.hann_window(8)])
