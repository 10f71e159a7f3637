import collections
import dataclasses
import types
import warnings

import numpy as np
import pytest
import torch
from models import Forecast, GreedyDecoder, HandWrittenLstm, Masked, PackedLstm, PixelStack
from routes import Function, assert_same, feed, randn
from torch import nn

import pliant


def shape_of(model, position=0):
    return tuple(size if isinstance(size, int) else None for size in model.inputs[position].shape)


@pytest.mark.parametrize("route", [None, "export", "script", "trace"])
def test_length_stays_dynamic(route):
    module = Forecast(nn.LSTM)
    model = pliant.from_torch(module, torch.randn(1, 10, 14), {"x": {0: "batch", 1: "seq"}}, route=route)
    assert model.inputs[0].shape == ("batch", "seq", 14)
    for x in randn((1, 1, 14), (5, 200, 14)):
        assert_same(model.run([x]), module(x))


def test_axes_are_found_by_trying_them():
    assert shape_of(pliant.from_torch(nn.GRU(3, 4), torch.randn(3, 1, 3))) == (None, None, 3)
    assert shape_of(pliant.from_torch(PixelStack(), torch.randn(1, 2, 4, 4), [[2, -1]])) == (1, 2, None, None)
    assert shape_of(pliant.from_torch(nn.Linear(3, 4), torch.randn(2, 3), {})) == (2, 3)


def test_a_loop_is_kept():
    module, x = HandWrittenLstm(), torch.randn(50, 4, 6)
    assert_same(pliant.from_torch(module, (torch.randn(3, 2, 6),)).run([x]), module(x))


def test_inputs_that_grow_together():
    module = PackedLstm()
    model = pliant.from_torch(module, (torch.randn(2, 4, 5), torch.tensor([4, 2])))
    inputs = torch.randn(3, 9, 5), torch.tensor([1, 9, 4])
    assert_same(model.run(inputs), module(*inputs))


def test_a_transformer_as_it_comes():
    import transformers

    sizes = {"vocab_size": 100, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    module = transformers.BertModel(transformers.BertConfig(**sizes, intermediate_size=32)).eval()
    example, inputs = (
        {
            "input_ids": torch.randint(100, shape),
            "attention_mask": (torch.arange(shape[1]) < 9).long().repeat(shape[0], 1),
        }
        for shape in [(2, 7), (3, 20)]
    )
    model = pliant.from_torch(module, example)
    for each in inputs, {name: tensor[:1, :1] for name, tensor in inputs.items()}:
        assert_same(model.run(each), module(**each).to_tuple())


def test_keywords_and_numbers():
    decoder, tokens = GreedyDecoder(), torch.randint(12, (7,))
    model = pliant.from_torch(decoder, {"source": tokens[:3], "limit": 5})
    assert_same(model.run({"source": tokens}), decoder(tokens))
    x = torch.randn(3, 2)
    model = pliant.from_torch(Masked(), {"x": x, "pair": (x, x)}, route="trace")
    assert_same(model.run({"x": x, "pair.0": x, "pair.1": -x}), 6 * x)


def test_the_module_is_left_as_it_was():
    module = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout())
    model, x = pliant.from_torch(module, torch.randn(4, 3)), torch.randn(6, 3)
    assert module[1].training and module[0].num_batches_tracked == 0
    assert_same(model.run([x]), module.eval()(x))


class Centres(nn.Module):
    def forward(self, x):
        return x - x.mean(0) if x.size(0) > 1 else x


class KeepsTheEnd(nn.Module):
    def forward(self, x):
        return (x[-64:] if x.size(0) > 64 else x).sum(0)


class ClampsOneRow(nn.Module):
    def forward(self, x):
        return x.clamp(-10, 10) if x.size(0) == 1 else x * 1


@pytest.mark.parametrize("module", [Centres(), KeepsTheEnd(), ClampsOneRow(), torch.jit.script(Centres())])
def test_a_branch_that_export_would_drop_is_kept(module):
    model = pliant.from_torch(module, torch.randn(5, 3))
    for x in randn((1, 3), (7, 3), (100, 3)):
        assert_same(model.run([50 * x]), module(50 * x))


@pytest.mark.parametrize(
    ("function", "taken", "refused"),
    [
        (lambda x: x * 2 if x.size(0) == 1 else x, (2, 1), (1, 4)),
        (lambda x: x * 2 if x.size(0) == 1 and x.size(1) > 99 else x, (2, 1), (1, 100)),
        (lambda x: x * 2 if x.size(0) == 1 and x.sum() > 99 else x, (2, 1), (1, 4)),
        (lambda x: x * 2 if x.shape == (1, 1) else x, (2, 1), (1, 1)),
        (lambda x: x * 2 if x.size(0) + x.size(1) < 4 else x, (1, 3), (1, 2)),
        (lambda x: x.sum(0) - 1 if x.size(0) == 0 else x.sum(0), (1, 1), (0, 4)),
        (lambda x: x.squeeze(0) / x.squeeze(0).dim(), (2, 1), (1, 4)),
        (lambda x: x.clamp(-10, 10) if x.size(0) == 1 else x * 1, (2, 1), (1, 4)),
        (lambda x: x.clamp(-10, 10) if len((x[1:].squeeze(0) + 1).shape) == 1 else x * 1, (4, 1), (2, 4)),
    ],
    ids=["one", "nested", "data", "both", "sum", "zero", "squeeze", "rare", "rank"],
)
@pytest.mark.filterwarnings("ignore:not every size")
def test_export_refuses_the_small_sizes_at_which_the_module_branches(function, taken, refused):
    model, x = pliant.from_torch(Function(function), torch.randn(5, 3), route="export"), torch.randn(taken)
    assert_same(model.run([x]), function(x))
    with pytest.raises(pliant.RunError, match="was exported for"):
        model.run(randn(refused))


@pytest.mark.filterwarnings("ignore:not every size")
def test_a_cond_refuses_size_1_only_if_a_body_reads_a_size():
    def converted(body):
        module = Function(lambda x: torch.cond(x.sum() > 0, body, lambda x: -x, (x,)))
        return pliant.from_torch(module, torch.randn(5, 3), route="export")

    x = torch.full((1, 4), 50.0)
    assert_same(converted(lambda x: x * 2).run([x]), x * 2)
    with pytest.raises(pliant.RunError, match="was exported for"):
        converted(lambda x: x.clamp(-10, 10) if x.size(0) == 1 else x * 1).run([x])


def test_a_squeeze_whose_rank_is_not_read_needs_no_guard():
    module, x = Function(lambda x: x.squeeze(0).exp() * x.unsqueeze(2).squeeze(2).dim()), torch.randn(1, 4)
    assert_same(pliant.from_torch(module, torch.randn(5, 3), route="export").run([x]), module(x))


def test_a_rank_that_the_data_decides_is_not_frozen():
    module = Function(lambda x: x * 0 if (x > 0).nonzero().squeeze().dim() == 0 else x + 1)
    example, x = torch.tensor([1.0, 2, -1, 3]), torch.tensor([-1.0, 2, -1, -3])
    assert_same(pliant.from_torch(module, example, {}).run([x]), module(x))
    with pytest.raises(pliant.UnsupportedError, match="export: the rank"):
        pliant.from_torch(module, example, {}, route="export")


class Repeats(nn.Module):
    def forward(self, x, times: int, rate: float):
        for _ in range(times):
            x = x * rate
        return x


@pytest.mark.parametrize(
    ("route", "module", "example", "other"),
    [("script", Repeats(), (3, 0.5), (7, 1.5)), ("export", Function(lambda x, n: x.roll(n) * n), (3,), (-2,))],
    ids=["script", "export"],
)
def test_numbers_stay_inputs(route, module, example, other):
    for each in route, None:
        model, x = pliant.from_torch(module, (torch.randn(4), *example), route=each), torch.randn(6)
        assert_same(model.run(feed((x, *other))), module(x, *other))


def test_a_number_that_export_fixes_is_checked():
    module, x = Function(lambda x, n: sum([x] * n)), torch.randn(6)
    model = pliant.from_torch(module, (torch.randn(4), 3), route="export")
    assert_same(model.run([x]), module(x, 3))
    with pytest.raises(pliant.RunError, match="one value of input"):
        model.run(feed((x, 4)))


@pytest.mark.parametrize(
    ("function", "example", "other"),
    [
        (lambda x, y: x[y.argsort()], (5, 5), (20, 20)),
        (lambda x, y: x + y[1:], (5, 6), (20, 21)),
        (lambda x, y: x + y.view(-1, 2).sum(1), (5, 10), (20, 40)),
        (lambda x, y: x + torch.arange(5.0)[: x.size(0)] + y.sum(), (5, 3), (2, 9)),
    ],
    ids=["within", "longer", "double", "longest"],
)
def test_an_axis_that_cannot_grow_alone_stays_dynamic(function, example, other):
    model, inputs = pliant.from_torch(Function(function), tuple(randn(*example)), route="trace"), randn(*other)
    assert_same(model.run(inputs), function(*inputs))


def test_a_narrower_range_is_reported():
    with pytest.warns(UserWarning, match="not every size is accepted.*at most 64"):
        pliant.from_torch(KeepsTheEnd(), torch.randn(5, 3), route="export")


class Remembers(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = None
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        self.last = x if self.last is None else self.last + x
        return self.last


def test_export_refuses_a_module_with_state_and_leaves_it_as_it_was():
    module = Remembers()
    with pytest.raises(pliant.UnsupportedError, match="keeps no state"):
        pliant.from_torch(module, torch.ones(3), route="export")
    assert module.last is None and module.calls == 0


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x if self.calls < 1000 else -x


class TracksThePeak(nn.Module):
    def __init__(self):
        super().__init__()
        self.peak = torch.zeros(())

    def forward(self, x):
        self.peak = torch.maximum(self.peak, x.abs().max())
        return x / self.peak


class Records(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(3))

    def forward(self, x):
        self.last = x
        return x + 1


class Decays(nn.Linear):
    def forward(self, x):
        self.bias.data.mul_(0.5)
        return x


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Counts(), "changes self.calls with each call"),
        (TracksThePeak(), "keeps self.peak"),
        (Records(), "changes self.last"),
        (Decays(3, 3), "changes self.bias"),
    ],
)
def test_tracing_refuses_state_that_the_next_result_does_not_show(module, message):
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    with pytest.raises(pliant.UnsupportedError, match=message):
        pliant.from_torch(module, torch.randn(3), route="trace")
    torch.testing.assert_close(module.state_dict(), before)


@dataclasses.dataclass(slots=True)
class Slotted:
    peak: torch.Tensor


class Steps(nn.Module):
    def __init__(self, step, state):
        super().__init__()
        self.step, self.state = step, state

    def forward(self, x):
        self.step(self, x)
        return x * 2


def raise_peak(holder, x):
    holder.peak = torch.maximum(holder.peak, x.max())


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (lambda self, x: setattr(self, "state", self.state * 0.9 + x), torch.zeros(3)),
        (lambda self, x: setattr(self, "state", self.state.maximum(x)), nn.Buffer(torch.full([3], 99.0))),
        (lambda self, x: self.state.clamp_(min=x), torch.full([3], 99.0)),
        (lambda self, x: self.state.data.add_(x), torch.zeros(3)),
        (lambda self, x: setattr(self, "state", x * 0 if self.state is None else self.state.maximum(x - 99)), None),
        (lambda self, x: raise_peak(self.state, x), types.SimpleNamespace(peak=torch.tensor(99.0))),
        (lambda self, x: raise_peak(self.state[0], x), [Slotted(torch.tensor(99.0))]),
        (lambda self, x: self.state.append(self.state[0].maximum(x)), collections.deque([torch.full([3], 99.0)], 1)),
        (lambda self, x: self.state.add(len(self.state)), set()),
    ],
    ids=["attribute", "buffer", "in_place", "data", "later", "object", "slots", "deque", "set"],
)
def test_tracing_refuses_state_that_the_example_leaves_as_it_is(step, state):
    module, before = Steps(step, state), repr(state)
    with pytest.raises(pliant.UnsupportedError, match=r"self\.state.*keeps no state"):
        pliant.from_torch(module, torch.zeros(3), route="trace")
    assert module.state is state and repr(state) == before


def test_a_counter_and_a_log_that_nothing_reads_are_no_state():
    def record(self, x):
        self.state.calls += 1
        self.state.log.append(x)
        self.state.last = x

    module, x = Steps(record, types.SimpleNamespace(calls=0, log=[])), torch.randn(3)
    assert_same(pliant.from_torch(module, torch.randn(3), {}, route="trace").run([x]), x * 2)
    assert vars(module.state) == {"calls": 0, "log": []}


class ShowsItsWeights(nn.Module):
    def forward(self, x):
        self.weights = x.softmax(0)
        return self.weights * x


def test_an_attribute_that_is_only_set_is_no_state():
    module, x = ShowsItsWeights(), torch.randn(5)
    assert_same(pliant.from_torch(module, torch.randn(3), route="trace").run([x]), module(x))


@pytest.mark.parametrize(
    ("function", "cache"),
    [
        (lambda x, cache: cache.add_(x).sum(), torch.ones(3)),
        (lambda x, cache: x + cache.numpy().__iadd__(1).size, torch.ones(3)),
        (lambda x, cache: cache.append(x) or x + 1, [torch.ones(3)]),
    ],
)
def test_a_write_to_an_input_is_refused(function, cache):
    with pytest.raises(pliant.UnsupportedError, match="writes to its input 'inputs_1'"):
        pliant.from_torch(Function(function), (torch.ones(3), cache))


def test_an_input_that_is_returned_may_be_written_to():
    module, (x, cache) = Function(lambda x, cache: (cache.add_(x).sum(), cache)), randn(5, 5)
    model = pliant.from_torch(module, tuple(randn(3, 3)), route="trace")
    assert_same(model.run([x, cache]), module(x, cache.clone()))


def test_random_results_are_taken():
    def draw(x):
        return x + torch.rand_like(x), torch.bernoulli(x * 0 + 0.97), x[torch.rand_like(x) < 0.5]

    pliant.from_torch(Function(draw), torch.ones(50), route="trace")


def slip():
    return int(torch.jit.is_tracing())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + 0 * torch.rand(()) + slip(),
        lambda x: (torch.rand_like(x), x + slip()),
        lambda x: torch.cat([torch.rand_like(x), x + slip()]),
        lambda x: torch.rand_like(x) + 2 * slip(),
        lambda x: torch.rand(3 + slip()) + x.sum(),
    ],
    ids=["unused", "beside", "within", "distribution", "shape"],
)
def test_what_is_random_excuses_nothing_else(function):
    with pytest.raises(pliant.UnsupportedError, match="PyTorch"):
        pliant.from_torch(Function(function), torch.ones(3), route="trace")


class Labels(nn.Module):
    def forward(self, x):
        return [{"best": row.argmax(), "above": row[row > 0]} for row in x.unbind(0)]


def test_a_list_of_dicts_is_an_output_for_each_key():
    model, x = pliant.from_torch(Labels(), torch.randn(3, 4).numpy(), route="script"), torch.randn(6, 5)
    assert [port.name for port in model.outputs] == ["output.best", "output.above"]
    assert_same(model.run([x]), [[item[key] for item in Labels()(x)] for key in ("best", "above")])


def test_a_frozen_loop_is_reported():
    with pytest.raises(pliant.UnsupportedError, match="tracing has frozen a loop or a branch"):
        pliant.from_torch(HandWrittenLstm(), torch.randn(3, 2, 6), route="trace")


def test_a_frozen_branch_is_reported():
    module = Function(lambda x: x + 1 if x.sum() > 0 else x - 1)
    with pytest.warns(pliant.FrozenTraceWarning, match=r"test_from_torch\.py:\d+"):
        pliant.from_torch(module, torch.ones(3), route="trace")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + 1 if x.sum() > 0 else x - 1,
        lambda x: x + 1 if torch.equal(x, x.abs()) else x,
        lambda x: sum([x] * (x.size(0) // 100 + 1)) * x[0].item(),
        lambda x: x.data * x.tolist()[0],
    ],
    ids=["bool", "equal", "item", "list"],
)
def test_a_frozen_trace_is_never_taken_unless_it_is_asked_for(function):
    def beside_numpy(x):
        return function(x) + 0 * x.numpy().size

    x = -torch.rand(200)
    assert_same(pliant.from_torch(function, torch.ones(3)).run([x]), function(x))
    with pytest.raises(pliant.UnsupportedError, match=r"test_from_torch\.py:\d+"):
        pliant.from_torch(beside_numpy, torch.ones(3))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * len(range(x.size(0) // 100)),
        lambda x: x.roll(x.size(0) // 100),
        lambda x: x * torch.tensor([x.size(0) // 100]),
        lambda x: x + (x.data > 100).sum(),
        lambda x: x.split(x.size(0) // 100 + 50)[0],
        lambda x: x + torch.tensor([x[:1] // 100]),
        lambda x: x + x.new_tensor([x[:1] // 100]),
        lambda x: x + float(np.from_dlpack(x).max() > 100),
    ],
    ids=["range", "roll", "tensor", "data", "split", "list", "new_tensor", "dlpack"],
)
def test_what_tracing_freezes_in_silence_is_found(function):
    with pytest.warns(pliant.FrozenTraceWarning, match=r"test_from_torch\.py:\d+"):
        pliant.from_torch(Function(function), torch.ones(3), route="trace")


@pytest.mark.parametrize(
    "read",
    [bool, int, float, len, list, np.asarray, torch.Tensor.item, torch.Tensor.tolist, lambda x: 5 in x],
)
def test_a_module_that_silences_warnings_hides_no_frozen_value(read):
    def quietly(x):
        with warnings.catch_warnings(action="ignore"):
            read(x[:1])
        return x + 1

    with pytest.warns(pliant.FrozenTraceWarning, match=r"test_from_torch\.py:\d+"):
        pliant.from_torch(Function(quietly), torch.ones(3), {}, route="trace")


@pytest.mark.filterwarnings("error::pliant.FrozenTraceWarning")
def test_the_checks_in_pytorchs_layers_freeze_nothing():
    module = nn.Sequential(nn.InstanceNorm1d(5), nn.TransformerEncoderLayer(4, 2, 8), nn.GRU(4, 3)).eval()
    model, x = pliant.from_torch(module, torch.randn(2, 5, 4), [[0]], route="trace"), torch.randn(6, 5, 4)
    assert_same(model.run([x]), module(x))


def test_a_wrong_result_is_reported():
    module = Function(lambda x: x + int(torch.jit.is_tracing()))
    with pytest.raises(pliant.UnsupportedError, match=r"output has 2\.0 where PyTorch has 1\.0"):
        pliant.from_torch(module, torch.ones(3), route="trace")


@pytest.mark.parametrize(
    ("dynamic", "message"),
    [({"y": [0]}, "tensors among the inputs are input"), ([[2]], "rank is 2"), ([[1]], "fails at other sizes")],
)
def test_bad_axes(dynamic, message):
    with pytest.raises(pliant.UsageError, match=message):
        pliant.from_torch(nn.Linear(3, 4), torch.randn(2, 3), dynamic)
