"""Writes the first inputs of a fuzz target: seeds.py NAME FOLDER."""

import io
import json
import pickle
import struct
import sys
import types
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]

SCRIPT = b"""\
class Counter(Module):
  __parameters__ = ["weight", ]
  __annotations__["0"] = __torch__.Cell
  weight : Tensor
  names : Dict[str, Optional[Tuple[int, List[float]]]]
  rate : Final[float] = -2.5e-07
  def forward(self: __torch__.Counter,
    x: Tensor,
    limit: int=20) -> Tuple[Tensor, int]:
    steps = annotate(List[Tensor], [])
    _0, h, = (self.cell).forward(x, None, )
    for i in range(torch.len(steps)):
      with _0 as scope:
        steps[i] = torch.zeros([1, -1], dtype=4)
    while torch.gt(limit, 0):
      if not bool(h):
        ops.prim.RaiseException("no \\"h\\"\\n\\101", 'builtins.ValueError')
      else:
        pass
    return (h, {"a": 1, "b": CONSTANTS.c0}["a"])
def helper(x: Tensor) -> NoneType:
  return None  # A comment.
"""


def executable_seeds() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("tests/compatibility/*/*.pliant")):
        content = path.read_bytes()
        yield content[64 : 64 + int.from_bytes(content[16:24], "little")]


def text_ir_seeds() -> Iterator[bytes]:
    for path in sorted([*ROOT.glob("tests/**/*.pir"), *ROOT.glob("samples/*.pir")]):
        yield from path.read_bytes().split(b"# expect:")


def pickle_seeds() -> Iterator[bytes]:
    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> object:
            return ("storage", "0", "cpu", len(value)) if isinstance(value, bytes) else None

    home = sys.modules["__torch__"] = types.ModuleType("__torch__")
    home.Cell = type("Cell", (), {"__module__": "__torch__"})
    cell = home.Cell()
    cell.weight, cell.hooks, cell.itself = b"weights", OrderedDict(), cell
    for value in cell, ((1, 300, 70000, -(2**40)), ()), [None, True, False, 0.5, "é", [1], {"a": (1, 2, 3)}]:
        file = io.BytesIO()
        Pickler(file, protocol=2).dump(value)
        yield file.getvalue()


def torchscript_seeds() -> Iterator[bytes]:
    yield SCRIPT
    yield b"L['x'].size()[0] // 2 + 1 <= max(3, s0 ** 2 % 4) and not (s1 != -1 or s1 * 2.0 > 1)"


def npy_seeds() -> Iterator[bytes]:
    numbers = np.arange(12).reshape(2, 3, 2)
    arrays = [numbers.astype(dtype) for dtype in ("?", "u1", "<f2", ">f4", ">i8", "<U2", ">U2", "S3")]
    arrays += [np.asfortranarray(numbers), np.array(1.5), np.zeros((0, 3)), np.zeros(3, "V2")]
    for array in arrays:
        for version in (1, 0), (2, 0), (3, 0):
            file = io.BytesIO()
            np.lib.format.write_array(file, array, version)
            yield file.getvalue()


def request_seeds() -> Iterator[bytes]:
    """A line of JSON, and after it any binary tensors."""
    columns = {name: [1, 2] for name in ("UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64")}
    columns |= {name: [0.5, -3e4] for name in ("FP16", "BF16", "FP32", "FP64")}
    columns |= {"BOOL": [True, False], "BYTES": ["a", "é"]}
    for datatype, data in columns.items():
        for elements in data, [data]:
            tensor = {"name": "x", "datatype": datatype, "shape": [1, 2], "data": elements}
            yield json.dumps({"id": "7", "model_name": "model", "inputs": [tensor]}).encode()
    for datatype, data in ("FP32", struct.pack("<2f", 1, 2)), ("BOOL", b"\0\1"), ("BYTES", b"\1\0\0\0a\0\0\0\0"):
        for is_binary in True, False:
            tensor = {"name": "x", "datatype": datatype, "shape": [2], "parameters": {"binary_data_size": len(data)}}
            parameters = {"binary_data_output": is_binary, "timeout": 9, "sequence_id": 4, "sequence_start": True}
            outputs = [{"name": "y", "parameters": {"binary_data": True}}]
            request = {"inputs": [tensor], "outputs": outputs, "parameters": parameters}
            yield json.dumps(request).encode() + b"\n" + data


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(globals()[f"{name}_seeds"]()):
        (folder / f"seed-{number}").write_bytes(seed)
