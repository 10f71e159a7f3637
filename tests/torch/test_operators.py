"""Each family of operators, traced and from Python, against eager PyTorch at three shapes."""

import math

import pytest
import torch
import torch.nn.functional as F
from routes import Function, check, compiled

import pliant


def whole(x):
    return (x * 4).long()


def images(x):
    return x.view(1, 1, *x.shape)


def bags(x, mode):
    return F.embedding_bag(whole(x[:, 0]).abs() % 3, x[:3], torch.tensor([0, 2, 2]), mode=mode, padding_idx=1)


def scattered(x, how, include_self):
    return x[:3].scatter_reduce(0, whole(x).abs() % 2, x, how, include_self=include_self)


def pooled(x, rank):
    x = {1: x[None], 2: images(x), 3: torch.stack([x, -x])[None]}[rank]
    largest, indices = getattr(F, f"max_pool{rank}d")(x, 2, return_indices=True)
    return (
        largest,
        indices,
        *(
            getattr(F, f"{name}{rank}d")(x, 2)
            for name in ("max_pool", "avg_pool", "adaptive_avg_pool", "adaptive_max_pool")
        ),
        *(getattr(torch.ops.aten, f"{name}_pad{rank}d")(x, [1, 0] * rank) for name in ("reflection", "replication")),
    )


OPERATORS = {
    "promotion": lambda x: (
        whole(x) + 1.5,
        whole(x).int() * x.sum(),
        x + x.sum().double(),
        (x > 0) + (x < 1),
        (x > 0) * 2,
        whole(x).to(torch.uint8) - whole(x).to(torch.int8),
        x.half().mul(2).add(x.bfloat16()),
    ),
    "halves": lambda x: [test(x.round(decimals=1).half(), 0.3) for test in (torch.eq, torch.gt, torch.le)],
    "slight scales": lambda x: (
        *(F.interpolate(images(x), scale_factor=(1.05, 1.5), mode=mode) for mode in ("bicubic", "bilinear")),
        torch._shape_as_tensor(x),
    ),
    "division": lambda x: (
        whole(x) / 3,
        whole(x) // -3,
        whole(x) % -3,
        whole(x).fmod(3),
        x // 0.1,
        x % 0.3,
        torch.div(whole(x), 3, rounding_mode="trunc"),
        2 / x,
        1 - x,
    ),
    "divisors": lambda x: (
        torch.gcd(whole(x * 90), whole(x[0])),
        torch.lcm(whole(x).int(), whole(x[:, :1]).int()),
        *torch.frexp(x.relu() * 100),
        *torch.frexp(x.double() * 1e-310),
    ),
    "bessel": lambda x: (torch.i0(x * 15), torch.special.i0e(x * 30), torch.special.i0(whole(x))),
    "combinations": lambda x: (torch.combinations(x[0]), torch.combinations(x[:, 0], 3, with_replacement=True)),
    "gradient": lambda x: (
        *torch.gradient(x),
        *torch.gradient(x[:2], spacing=0.5, dim=0),
    ),
    "histogram": lambda x: (
        *torch.histogram(x, 4),
        *torch.histogram(x, 5, range=(-1.0, 1.5), weight=x.abs(), density=True),
        *torch.histogram(x.round(), torch.tensor([-1.0, 0, 0.5, 1])),
    ),
    "global pooling": lambda x: (F.avg_pool2d(images(x), x.shape), F.max_pool2d(images(x), x.shape)),
    "powers": lambda x: (
        x**2,
        x.abs() ** 0.5,
        x**-1,
        2**x,
        whole(x) ** 3,
        x.square(),
        x.abs().rsqrt(),
        x.exp2(),
        x.abs().log2(),
        x.abs().log10(),
    ),
    "rounding": lambda x: (
        x.round(),
        x.round(decimals=1),
        x.floor(),
        x.ceil(),
        x.trunc(),
        x.frac(),
        x.sign(),
        x.clamp(-0.5),
        x.clamp(x[0], x[0] + 1),
    ),
    "functions": lambda x: (
        x.sin(),
        x.arctan(),
        x.asinh(),
        x.erf(),
        x.erfc(),
        x.expm1(),
        x.sigmoid().logit(),
        x.sinc(),
        x.atan2(x[0]),
        x.hypot(x[0]),
        x.logaddexp(x[0]),
        x.copysign(x[0]),
        x.lerp(x[0], 0.7),
        x.addcmul(x, x, value=2),
    ),
    "special_values": lambda x: (
        x.log().isnan(),
        (1 / x.relu()).isinf(),
        x.log().isfinite(),
        (x.log() / x.floor()).nan_to_num(1, 2, 3),
        x.log().fmax(x),
        x.log().nansum(0),
        x.log().argmax(1),
        x.isclose(x[0]),
    ),
    "logic": lambda x: (
        (x > 0) & ~(x > 1),
        (x >= 0) ^ (x != x[0]),
        whole(x) | 3,
        whole(x).abs() << 2,
        x.relu().logical_or(x > 5),
        torch.where(x > 0, x, 0),
        torch.where(x > 0, 1.0, 2),
    ),
    "creation": lambda x: (
        torch.arange(x.size(0)),
        torch.arange(1, x.size(1), 0.5),
        torch.linspace(0, 1, x.size(0)),
        torch.eye(x.size(0)),
        x.new_full((x.size(1),), 3),
        torch.full(x.shape, 2),
        torch.ones_like(x, dtype=torch.bool),
    ),
    "slices": lambda x: (
        x[1:-1:2],
        x[-100:2, 3:1],
        x[..., None, -1],
        x[:, -3:],
        x.narrow(0, -2, 2),
        x.unfold(1, 3, 2),
        x.diagonal(-1),
        x.tensor_split(3)[1],
        x.split([1, x.size(1) - 1], 1)[1],
    ),
    "shapes": lambda x: (
        x.T.reshape(-1),
        x[None].movedim(0, -1),
        x[:, :4].unflatten(1, (2, -1)).permute(2, 0, 1).flatten(1),
        x[:1].expand(3, -1, -1),
        x[:1].squeeze(0),
        x.mT,
        x.rot90(3),
        (x + 1).as_strided((2, 3), (1, 2), 1),
        torch.permute_copy(x, (1, 0)),
        *x.hsplit([2]),
    ),
    "rearranging": lambda x: (
        x.flip(0, 1),
        x.roll((1, -7), (0, 1)),
        x.roll(3),
        x.repeat(2, 1, 2),
        x.tile(2),
        x.repeat_interleave(2, 1),
        x.repeat_interleave(whole(x[:, 0]).abs(), 0),
        x.tril(-1),
        x[0].diag(1),
        x.diag_embed(0, 0, 2),
    ),
    "joining": lambda x: (
        torch.cat([x, whole(x)], 1),
        torch.stack([x, x], -1),
        torch.vstack([x, x[0]]),
        torch.hstack([x, x]),
        *torch.meshgrid(x[0], x[:, 0], indexing="xy"),
    ),
    "padding": lambda x: tuple(
        F.pad(x[None], (2, 1, 1, -1), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ),
    "indices": lambda x: (
        x[x > 0],
        x[x[:, 0] > 0, 1:],
        x[[0, -1], [1, 2]],
        x[None, :, None][[0], :, [0, 0]],
        x[:, torch.tensor([[0], [2]])],
        x.relu().nonzero(),
        *torch.where(x > 0),
        x.masked_select(x[0] > 0),
        x.masked_scatter(x > 0, -x),
    ),
    "gathers": lambda x: (
        x.gather(1, x.argsort(1)),
        x.index_select(0, x[:, 0].argsort()),
        x.take(whole(x)),
        x.take_along_dim(x.argmax(0, True), 0),
        F.one_hot(x.argmax(1)),
        x.argmax(1).bincount(),
        *(bags(x, mode) for mode in ("sum", "mean", "max")),
    ),
    "scatters": lambda x: (
        x.scatter(1, x.argsort(1)[:, :2], x),
        x.scatter(1, x.argmax(1, True), 9),
        x.index_fill(1, torch.tensor([0, -1]), 2),
        *(scattered(x, how, own) for how in ("sum", "mean", "amax") for own in (True, False)),
    ),
    "reductions": lambda x: (
        x.sum(),
        (x > 0).sum(0),
        x.mean((0, 1), True),
        x.prod(1),
        *x.max(1),
        x.amin(0),
        x.argmin(),
        (x > 1).any(1),
        (x > -1).all(),
        x.logsumexp(0),
        x.var(0),
        x.std(1, correction=0),
        x.cumsum(0),
        x.cumprod(1),
        x.diff(),
        *whole(x).cummax(1),
        (x > 0).square(),
        x.relu().count_nonzero(),
    ),
    "norms": lambda x: (
        x.norm(),
        x.norm(1, 0),
        x.norm(3, 1),
        torch.linalg.vector_norm(x, float("inf")),
        F.normalize(x),
        torch._weight_norm(x, x[:, :1], 0),
        F.cosine_similarity(x, x[:1]),
        torch.cdist(x, x[:2] + 1),
        F.pairwise_distance(x, -x),
    ),
    "sorting": lambda x: (
        *whole(x).sort(dim=0, descending=True, stable=True),
        *x.topk(2, largest=False),
        *x.kthvalue(2),
        x.median(),
        *x.median(0),
        *whole(x).unique(return_inverse=True, return_counts=True),
        *(x > 0).long().unique_consecutive(return_counts=True),
    ),
    "searching": lambda x: (
        torch.searchsorted(x.sort()[0], x),
        torch.bucketize(x, x[0].sort()[0], right=True),
        torch.isin(whole(x), whole(x[0])),
    ),
    "matmuls": lambda x: (
        x @ x.T,
        x @ x[0],
        x[0].outer(x[1]),
        torch.addmm(x[:, 0], x, x.T, beta=2, alpha=3),
        torch.einsum("ij,kj->ki", x, x),
        torch.tensordot(x, x, ([0], [0])),
        x.trace(),
        torch.linalg.cross(x[:, :3], x[:, 1:4]),
    ),
    "pooling": lambda x: (
        *F.max_pool2d(images(x), 2, ceil_mode=True, return_indices=True),
        F.avg_pool2d(images(x), 3, 2, 1, True),
        *F.adaptive_max_pool2d(images(x), (3, 2), True),
        F.lp_pool1d(x, 2, 2),
        F.unfold(images(x), 2, padding=1),
    ),
    "resizing": lambda x: (
        *(
            F.interpolate(images(x), (7, 3), mode=mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")
        ),
        F.interpolate(images(x), scale_factor=1.7, mode="bilinear"),
        F.interpolate(images(x), (2, 3), mode="bilinear", antialias=True),
        F.grid_sample(images(x), x[None, None, :, :2], align_corners=True),
    ),
    "attention": lambda x: (
        F.scaled_dot_product_attention(x, x, x, x @ x.T > 9),
        F.scaled_dot_product_attention(
            x.expand(1, 4, -1, -1),
            x.expand(1, 2, -1, -1),
            x.expand(1, 2, -1, -1),
            is_causal=True,
            scale=0.3,
            enable_gqa=True,
        ),
    ),
    "losses": lambda x: (
        F.cross_entropy(x, x.argmin(1)),
        F.mse_loss(x, -x),
        F.binary_cross_entropy_with_logits(x, x.sigmoid(), pos_weight=x[0].abs()),
        F.smooth_l1_loss(x, x * 2, reduction="none"),
        F.huber_loss(x, -x, "sum", 0.5),
        F.l1_loss(x, -x),
        F.nll_loss(x, x.argmin(1)),
        F.binary_cross_entropy(x.sigmoid(), (x * 2).sigmoid()),
    ),
    "windows of each rank": lambda x: tuple(pooled(x, rank) for rank in (1, 2, 3)),
    "siblings in arithmetic": lambda x: (
        *(getattr(x.sigmoid(), name)() for name in ("arcsin", "arccos", "arctan", "arcsinh", "arctanh")),
        *(getattr(torch.special, name)(x) for name in ("erf", "erfc", "expit", "expm1")),
        *(getattr(x, name)(x.round()) for name in ("subtract", "fmin", "greater", "greater_equal")),
        (x * 3).fix(),
        x.addcdiv(x, x.exp()),
        F.hardshrink(x),
        torch.special.softmax(x, 1),
        torch.special.log_softmax(x, 1),
    ),
    "siblings among reductions": lambda x: (
        x.amax(1),
        x.cummin(1),
        x.log().nanmean(),
        x.dist(-x),
        torch.linalg.norm(x),
        torch.var_mean(x, 1),
        torch.std_mean(x, 1),
        torch.native_layer_norm(x[:, :4], [4], None, None, 1e-5),
    ),
    "statistics": lambda x: (
        *(x.quantile(torch.tensor([0, 0.3, 1]), 1, interpolation=how) for how in ("linear", "nearest", "midpoint")),
        x.log().quantile(0.4, 0, keepdim=True, interpolation="higher"),
        x.log().nanquantile(0.7),
        x.log().nanmedian(),
        x.where(x > -1, torch.nan).nanmedian(1).values,
        x.round().mode(0).values,
        x.histc(7),
        x.histc(4, -1, 1),
        x.cov(correction=0, aweights=x[0].abs(), fweights=whole(x[1]).abs() + 1),
        x[0].cov(),
        x.corrcoef(),
        torch.trapezoid(x, x[:, 0], dim=0),
        torch.cumulative_trapezoid(x, dx=0.5),
        (x * 50).logcumsumexp(0),
        x.abs().log().where(x > 0, -torch.inf).mul(90).logsumexp(1),
    ),
    "composites": lambda x: (
        torch.kron(x, x[0, :2]),
        torch.block_diag(x, x[0], x.t()),
        torch.cartesian_prod(x[0], x[:, 0]),
        torch.linalg.multi_dot([x, x.t(), x[:, 0]]),
        torch.linalg.vecdot(x, x[0]),
        torch.linalg.vander(x[0], N=3),
        x.addr(x[:, 0], x[0], beta=2, alpha=3),
        x[:1, :1].addbmm(torch.stack([x, x]), torch.stack([x.t(), x.t() / 2])),
        x[:2, :2].diagflat(1),
        torch.logspace(-1, 2, 5, base=3),
        x.float_power(2),
        x.renorm(2, 0, 2),
        F.pdist(x),
        x.msort(),
        x.round().heaviside(x),
        x.logaddexp2(-x),
        x.ldexp(whole(x)),
        (x.abs() + 1).mvlgamma(3),
        torch.special.ndtr(x),
        torch.special.xlog1py(x.round(), x),
    ),
    "losses of pairs": lambda x: (
        F.kl_div(x, x.relu(), reduction="sum"),
        F.kl_div(x, -x, reduction="none", log_target=True),
        F.soft_margin_loss(x, x.flip(0).sign()),
        F.margin_ranking_loss(x[0], x[1], x[2].sign(), margin=0.3),
        F.hinge_embedding_loss(x, x.flip(0).sign()),
        F.cosine_embedding_loss(x, x.flip(1), x[:, 0].sign(), margin=0.1),
        F.triplet_margin_loss(x, x.flip(0), x.flip(1), swap=True),
        F.poisson_nll_loss(x, x.abs() * 3, full=True),
    ),
    "siblings among copies": lambda x: (
        *(stack([x[0], -x[0]]) for stack in (torch.column_stack, torch.dstack, torch.row_stack)),
        *(split(torch.stack([x, -x], 2), [1]) for split in (torch.hsplit, torch.vsplit, torch.dsplit)),
        *(at_least(x[0, 0]) for at_least in (torch.atleast_1d, torch.atleast_2d, torch.atleast_3d)),
        *(copy(x) for copy in (torch.fliplr, torch.flipud, torch.triu, torch.t_copy, torch.diagonal_copy)),
        torch.tril_indices(3, 4),
        torch.triu_indices(3, 4),
        torch.full_like(x, 3),
        F.pixel_unshuffle(images(x[:4, :4]), 2),
        x.select_scatter(x[1], 0, 0),
        x.diagonal_scatter(-x.diagonal()),
        x.scatter_add(0, whole(x).abs() % 2, x),
        x.index_copy(0, torch.tensor([2, 0]), x[:2]),
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("route", ["trace", "python"])
def test_family(name, route):
    check(Function(OPERATORS[name]), route, [torch.randn(shape) for shape in [(6, 5), (4, 9), (11, 7)]], 2e-5)


def test_allclose_and_math_on_numbers_known_at_run_time():
    def numbers(x: torch.Tensor, t: float):
        is_close = torch.allclose(x, x + 0.01, atol=t)
        return is_close, math.lgamma(t), math.erf(t), math.atan2(t, -t), math.pow(t, 0.3), math.fmod(7.0, t)

    check(numbers, "script", [(torch.randn(3), t) for t in (0.3, 0.001)], 1e-14)


INTEGERS = torch.uint8, torch.int8, torch.int16, torch.uint16, torch.int32, torch.int64, torch.uint64


def conversions(x):
    bytes_ = torch.zeros_like(x, dtype=torch.uint8)
    assigned, indexed = bytes_.clone(), bytes_.clone()
    assigned[1:] = x[:-1]
    indexed[0] = x[2]
    return (
        *(source.to(dtype) for source in (x, x.double(), x.bfloat16()) for dtype in INTEGERS),
        x[:8].to(torch.uint32),
        x.type_as(bytes_),
        bytes_.clone().copy_(x),
        bytes_.clone().fill_(x[0]),
        assigned,
        indexed,
        x[:4].sum(0, dtype=torch.uint8),
        x[:4].cumsum(0, dtype=torch.int8),
        torch.arange(-3.0, 2.0, dtype=torch.uint8),
    )


def test_floats_become_integers_as_in_pytorch():
    x = torch.tensor(
        [-1, 256, 300.5, -3.7, -0.5, 40000, -40000, 3e9, -3e9, 1e19, -1e19, torch.inf, -torch.inf, torch.nan]
    )
    model = compiled(Function(conversions), "trace", [x])
    assert [y.tolist() for y in model.run([x])] == [y.tolist() for y in conversions(x)]


def nearest_neighbours(x):
    layouts = x, x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2).relu(), x[:, :3].contiguous(), x.double()
    volume = x.unsqueeze(2).expand(-1, -1, 2, -1, -1)
    volumes = volume.contiguous(), volume.contiguous(memory_format=torch.channels_last_3d)
    cases = [(image, factors) for image in layouts for factors in [(1.02, 2.02), (0.7, 1.1)]]
    cases += [(x[0], (2.02,)), *((each, (1.3, 1.02, 2.02)) for each in volumes)]
    return tuple(
        F.interpolate(image, scale_factor=factors, mode=mode)
        for image, factors in cases
        for mode in ("nearest", "nearest-exact")
    )


def test_nearest_interpolation_follows_the_kernel_that_pytorch_chooses():
    # The results of the second and the third have a height and width that add up to 128 and 129.
    shapes = [(1, 4, 32, 32), (2, 4, 42, 43), (1, 4, 43, 43), (1, 5, 49, 48), (1, 4, 90, 60)]
    check(Function(nearest_neighbours), "trace", [torch.rand(shape) for shape in shapes])


def test_bytes_are_interpolated_in_fixed_point():
    def resized(x):
        return tuple(
            F.interpolate(x, mode=mode, **options)
            for mode in ("bilinear", "bicubic")
            for options in [
                {"scale_factor": (1.02, 1.7)},
                {"size": (5, 30), "align_corners": True},
                {"scale_factor": (0.3, 2.5), "antialias": True},
            ]
        )

    check(Function(resized), "trace", [(torch.rand(shape) * 256).byte() for shape in [(1, 3, 20, 9), (2, 5, 53, 30)]])


def test_a_row_that_may_attend_to_nothing_gives_zeros():
    def attend(x, allowed):
        bias = torch.zeros_like(allowed, dtype=x.dtype).masked_fill(~allowed, -torch.inf)
        return tuple(F.scaled_dot_product_attention(x, x, x, mask) for mask in (allowed, bias))

    case = torch.randn(1, 2, 3, 4), torch.ones(3, 3, dtype=torch.bool).tril(-1)
    assert not any(y[:, :, 0].any() for y in check(Function(attend), "trace", [case]).run(case))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: F.embedding(x, torch.ones(3, 2)), "from 0 to 2, found -1"),
        (lambda x: 6 // (x + 1), "division by zero"),
        (lambda x: torch.ones(3)[x * 4], "out of range"),
        (lambda x: x[x > -1].max(), "at least one element"),
    ],
)
def test_what_pytorch_refuses_fails_the_run(function, message):
    model = compiled(Function(function), "trace", [torch.tensor([0, 0])])
    with pytest.raises(pliant.RunError, match=message):
        model.run([torch.tensor([-1, -1])])


def test_random_numbers_have_their_distributions():
    def draw(x):
        return (
            torch.rand_like(x),
            torch.rand_like(x),
            torch.randn(x.shape),
            torch.multinomial(x.cumsum(0)[:2], 4000, True),
        )

    model = compiled(Function(draw), "trace", [torch.ones(4000)])
    first, second, normal, classes = model.run([torch.ones(4000)])
    assert first.min() >= 0 and first.max() < 1 and (first != second).mean() > 0.99
    assert [first.mean(), normal.mean(), normal.std(), classes.mean()] == pytest.approx([0.5, 0, 1, 2 / 3], abs=0.1)
