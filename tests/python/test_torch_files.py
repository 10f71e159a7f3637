"""TorchScript files that are written here without PyTorch. tests/torch has those that it writes."""

import zipfile

import numpy as np
import pytest

import pliant

# An instance of __torch__.Model whose `scale` is 0.5.
MODULE = b"\x80\x02c__torch__\nModel\n)\x81}(X\x05\0\0\0scaleG?\xe0\0\0\0\0\0\0ub."
HEAD = "class Model(Module):\n  scale : float\n  def forward(self: __torch__.Model,\n    x: Tensor) -> Tensor:\n"


@pytest.fixture
def script(tmp_path):
    def load(*lines, data=MODULE):
        path = tmp_path / "model.pt"
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/data.pkl", data)
            archive.writestr("model/constants.pkl", b"\x80\x02).")
            archive.writestr("model/code/__torch__.py", HEAD + "".join(f"    {line}\n" for line in lines))
        return pliant.load(path, shapes={"x": ("rows", 3)})

    return load


def test_a_loop_takes_any_length(script):
    model = script(
        "h = torch.zeros([3])",
        "for t in range(torch.size(x, 0)):",
        "  h = torch.tanh(torch.add(torch.mul(h, self.scale), torch.select(x, 0, t)))",
        "return h",
    )
    for rows in 0, 1, 300:
        x, h = np.random.default_rng(rows).standard_normal((rows, 3), np.float32), np.zeros(3, np.float32)
        for row in x:
            h = np.tanh(h * 0.5 + row)
        np.testing.assert_allclose(model.run([x])[0], h, atol=1e-6)


def test_a_pickle_calls_nothing(script, tmp_path):
    folder = str(tmp_path / "made").encode()
    with pytest.raises(pliant.UnsupportedError, match=r'"os\.mkdir", which is not among the globals'):
        script("return x", data=b"\x80\x02cos\nmkdir\nX" + len(folder).to_bytes(4, "little") + folder + b"\x85R.")
    assert not (tmp_path / "made").exists()


def test_a_pickle_has_only_the_opcodes_of_torchscript(script):
    with pytest.raises(pliant.FileError, match="opcode 0x93"):
        script("return x", data=b"\x80\x02NN\x93.")


def test_a_pickle_that_is_cut_anywhere(script):
    for length in range(len(MODULE)):
        with pytest.raises(pliant.FileError, match=r"model\.pt: the pickle is cut short"):
            script("return x", data=MODULE[:length])


def test_endless_recursion(script):
    with pytest.raises(pliant.LimitError, match="nested past the limit"):
        script("return (self).forward(x, )")


def test_a_saved_state_is_refused_by_a_module_with_another_attribute(script):
    modules = MODULE, MODULE, MODULE.replace(b"?\xe0", b"?\xd0")
    first, same, other = (script("return torch.mul(x, self.scale)", data=m).stream({"output": "x"}) for m in modules)
    same.restore(first.save())
    with pytest.raises(pliant.InputError, match="other weights"):
        other.restore(first.save())
