"""Files that cannot be compiled say why."""

import json

import pytest
import torch
from routes import ALL, check, compiled, edited, randn, save
from torch import nn

import pliant


class Unsupported(nn.Module):
    def forward(self, x):
        y = torch.special.airy_ai(x)
        return torch.linalg.eigvals(y)


@pytest.mark.parametrize("route", ALL)
def test_unsupported_operators_are_listed_with_their_lines(route):
    line = Unsupported.forward.__code__.co_firstlineno
    with pytest.raises(pliant.UnsupportedError) as error:
        compiled(Unsupported(), route, randn((3, 3)), shapes={"x": (3, 3)})
    places = f"linalg_eigvals at test_refusals.py:{line + 2}, special_airy_ai at test_refusals.py:{line + 1}"
    assert places in str(error.value)


class Layered(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x):
        return self.layer(x)


@pytest.mark.parametrize("route", ["script", "trace"])
def test_an_error_in_a_layer_cites_the_users_line(route):
    with pytest.raises(
        pliant.ModelError, match=rf"linear at test_refusals\.py:{Layered.forward.__code__.co_firstlineno + 1}"
    ):
        compiled(Layered(), route, randn((3, 3)), shapes={"x": (3, 4)})


@pytest.mark.parametrize("is_zip", [True, False])
def test_checkpoint(is_zip, tmp_path):
    torch.save(Layered().state_dict(), tmp_path / "weights.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(pliant.UnsupportedError, match=r"checkpoint from torch\.save.*torch\.export\.save"):
        pliant.load(tmp_path / "weights.pt")


@pytest.mark.parametrize("route", ALL)
@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm1d(3)])
def test_training_mode(layer, route, tmp_path):
    with pytest.raises(pliant.UnsupportedError, match=r"call eval\(\)"):
        pliant.load(save(layer, route, [tuple(randn((3, 3)))], tmp_path / "model.pt2"), shapes={"input": (3, 3)})


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3, 3))

    def forward(self, x):
        self.total[0] += x[0]
        return self.total * 2


@pytest.mark.parametrize("route", ALL)
def test_a_module_that_changes_itself(route):
    with pytest.raises(pliant.UnsupportedError, match="module's own state"):
        compiled(Counting(), route, randn((3, 3)), shapes={"x": (3, 3)})


class WritesThroughACopy(Counting):
    def forward(self, x):
        return self.total[: x.size(0), :2].flatten().add_(x.sum())


class WritesOnOnePath(Counting):
    def forward(self, x):
        return (self.total if x.size(0) == 1 else x.sum(0) + self.total).add_(1)


@pytest.mark.parametrize("module", [WritesThroughACopy(), WritesOnOnePath()], ids=["copy", "path"])
def test_a_run_that_would_change_the_module(module):
    model = check(module, "script", randn((2, 3), (3, 3)))
    with pytest.raises(pliant.RunError, match="module's own state"):
        model.run(randn((1, 3)))


class ReplacesItsBuffer(Counting):
    def forward(self, x):
        self.total = x
        return x + 1


class AddsToAConstant(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(3, 3)

    def forward(self, x):
        return self.total.add_(x) * 2


@pytest.mark.parametrize(("module", "route"), [(ReplacesItsBuffer(), "script"), (AddsToAConstant(), "trace")])
def test_other_changes_to_a_module(module, route):
    with pytest.raises(pliant.UnsupportedError, match="module's own state"):
        compiled(module, route, randn((3, 3)), shapes={"x": (3, 3)})


class Shows(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = torch.zeros(1)

    def forward(self, x):
        self.weights = x.softmax(0)
        return self.weights * x


class SometimesShows(Shows):
    def forward(self, x):
        if x.sum() > 0:
            self.weights = x
        return self.weights * x


class Accumulates(Shows):
    def forward(self, x):
        self.weights = self.weights + x
        return x


def test_an_attribute_is_state_only_if_its_old_value_can_be_read():
    check(Shows(), "script", randn(3, 5))
    for module in SometimesShows(), Accumulates():
        with pytest.raises(pliant.UnsupportedError, match="module's own state"):
            compiled(module, "script", randn(3), shapes={"x": ("n",)})


def changes_what_it_split(x):
    y = x + 1
    sizes: list[int] = torch.ones(x.size(0), dtype=torch.long).tolist()
    parts = y.split(sizes)
    y.mul_(2)
    return parts[0]


def asks_if_contiguous(x):
    for _ in range(x.size(0)):
        x = x.t() + 1
    return x if x.is_contiguous() else -x


@pytest.mark.parametrize(
    ("function", "message"), [(changes_what_it_split, "may share memory"), (asks_if_contiguous, "is not known")]
)
def test_what_depends_on_memory_at_run_time(function, message):
    with pytest.raises(pliant.UnsupportedError, match=message):
        compiled(function, "script", [()], shapes={"x": ("n", 2)})


def test_an_input_without_a_type():
    with pytest.raises(pliant.Error, match='input "input" a type, such as i64'):
        compiled(nn.Embedding(3, 2), "script", [()], shapes={"input": ("n",)})


def with_schema_version(content):
    return json.dumps(json.loads(content) | {"schema_version": {"major": 9, "minor": 0}})


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", with_schema_version, "expected version 8 of the torch.export schema, found 9"),
        ("model.json", lambda content: content[:100], "damaged"),
        (
            "weights_config.json",
            lambda content: content.replace(b'"use_pickle": false', b'"use_pickle": true'),
            "use_pickle",
        ),
        ("weight_0", lambda content: content[:-4], "does not fit"),
    ],
)
def test_damaged_program(name, change, message, tmp_path):
    path = save(Layered(), "export", [tuple(randn((3, 3)))], tmp_path / "model.pt2")
    with pytest.raises(pliant.Error, match=message):
        pliant.load(edited(path, name, change))


def test_an_executable_keeps_no_folder(tmp_path):
    compiled(Layered(), "export", randn((2, 3), (4, 3))).save(tmp_path / "model.pliant")
    content = (tmp_path / "model.pliant").read_bytes()
    assert b"test_refusals.py" in content and b"tests/torch" not in content
