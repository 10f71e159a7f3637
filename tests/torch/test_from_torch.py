import pytest
import torch
from models import Forecast, GreedyDecoder, HandWrittenLstm, Masked, PackedLstm, PixelStack
from routes import Function, assert_same, randn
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


def test_a_loop_is_scripted():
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
    assert_same(pliant.from_torch(module, example).run(inputs), module(**inputs).to_tuple())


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


@pytest.mark.parametrize("module", [Centres(), KeepsTheEnd()])
def test_a_branch_that_export_would_drop_is_scripted(module):
    model = pliant.from_torch(module, torch.randn(5, 3))
    for x in randn((1, 3), (7, 3), (100, 3)):
        assert_same(model.run([x]), module(x))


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


def test_a_module_with_state_is_refused_and_left_as_it_was():
    module = Remembers()
    with pytest.raises(pliant.UnsupportedError, match="keeps no state"):
        pliant.from_torch(module, torch.ones(3))
    assert module.last is None and module.calls == 0


def test_a_write_to_an_input_is_reported():
    module = Function(lambda x, cache: cache.add_(x).sum())
    with pytest.warns(UserWarning, match="changes its input 'inputs_1'"):
        pliant.from_torch(module, (torch.ones(3), torch.ones(3)), route="trace")


def test_only_results_that_are_random_go_unchecked():
    pliant.from_torch(Function(lambda x: x + torch.rand_like(x)), torch.ones(3), route="trace")
    module = Function(lambda x: x + 0 * torch.rand(()) + int(torch.jit.is_tracing()))
    with pytest.raises(pliant.UnsupportedError, match="where PyTorch has"):
        pliant.from_torch(module, torch.ones(3), route="trace")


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
        pliant.from_torch(module, torch.ones(3))


def test_a_wrong_result_is_reported():
    module = Function(lambda x: x + int(torch.jit.is_tracing()))
    with pytest.raises(pliant.UnsupportedError, match=r"output has 2\.0 where PyTorch has 1\.0"):
        pliant.from_torch(module, torch.ones(3), route="trace")


@pytest.mark.parametrize(
    ("dynamic", "message"),
    [({"y": [0]}, "tensors among the inputs are input"), ([[2]], "rank is 2"), ([[1]], "fails when it is larger")],
)
def test_bad_axes(dynamic, message):
    with pytest.raises(pliant.UsageError, match=message):
        pliant.from_torch(nn.Linear(3, 4), torch.randn(2, 3), dynamic)
