"""Quantizes models, or halves their precision, with ONNX Runtime's own tools."""

from pathlib import Path

import onnx
from catalog import Feed
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


class Samples(CalibrationDataReader):
    def __init__(self, feeds: list[Feed]) -> None:
        self.remaining = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.remaining, None)


def dynamic_int8(source: Path, path: Path, _: list[Feed]) -> None:
    quantize_dynamic(source, path)


def dynamic_int8_matmuls(source: Path, path: Path, _: list[Feed]) -> None:
    quantize_dynamic(source, path, op_types_to_quantize=["MatMul"])


def static_int8(source: Path, path: Path, feeds: list[Feed]) -> None:
    quantize_static(source, path, Samples(feeds[:1]), activation_type=QuantType.QUInt8, per_channel=True)


def half(source: Path, path: Path, _: list[Feed]) -> None:
    OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True)).save_model_to_file(str(path))


def unrounded_activations(source: Path, path: Path, _: list[Feed]) -> None:
    """The same 4-bit weights, multiplied in fp32: the result that an engine approximates when it rounds."""
    model = onnx.load(source)
    levels = [each for node in model.graph.node for each in node.attribute if each.name == "accuracy_level"]
    for level in levels:
        level.i = 1
    onnx.save(model, path)
