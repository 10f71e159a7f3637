"""The runtime for AArch64, under qemu.

A request to remote_runtime.cpp has a path or "" for the last one, whether it is a step of a stream, that stream's
state, and the inputs. The answer has a failure or "", the next state, and the outputs. All numbers have 64 bits.
"""

import math
import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

import pliant

BIN = Path(__file__).parents[2] / "build/arm/bin"
# The first has no extension, the second the dot product, and the third i8mm too.
CPUS = ["cortex-a72", "neoverse-n1", "neoverse-v1"]
NONE, SEQUENCE = -1, -2


def emulated(cpu, program, *arguments, **options):
    qemu = shutil.which("qemu-execve-aarch64")
    variables = os.environ | {"QEMU_CPU": cpu, "QEMU_EXECVE": qemu}  # With the second, it emulates child programs too.
    return subprocess.Popen([qemu, BIN / program, *map(str, arguments)], env=variables, **options)


def numbers(*values):
    return struct.pack(f"<{len(values)}q", *values)


def text(value):
    data = value.encode() if isinstance(value, str) else value
    return numbers(len(data)) + data


def encoded(value):
    if value is None:
        return numbers(NONE)
    if isinstance(value, list):
        return numbers(SEQUENCE, len(value)) + b"".join(map(encoded, value))
    if value.dtype.kind in "OUS":
        return numbers(TensorProto.STRING, value.ndim, *value.shape) + b"".join(map(text, value.ravel()))
    return numbers(helper.np_dtype_to_tensor_dtype(value.dtype), value.ndim, *value.shape) + value.tobytes()


def in_order(ports, feed):
    """The inputs of `Model.run`, as a list of arrays, lists of arrays and None."""

    def value_for(port, value):
        if value is None:
            return None
        dtype = object if port.dtype.kind in "OT" else port.dtype
        return [np.asarray(item, dtype) for item in value] if port.is_sequence else np.asarray(value, dtype)

    values = [feed.get(port.name) for port in ports] if isinstance(feed, dict) else feed
    return [value_for(port, value) for port, value in zip(ports, values, strict=False)]


class Arm:
    def __init__(self, cpu, folder):
        self.process = emulated(cpu, "remote_runtime", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.path = Path(folder, f"{cpu}.pliant")
        self.loaded = None  # The model that `run` has left there, with its inputs' ranks.

    def close(self):
        self.process.communicate()

    def read(self, size):
        data = self.process.stdout.read(size)
        assert len(data) == size, f"the runtime ended with status {self.process.wait()}"
        return data

    def number(self):
        return struct.unpack("<q", self.read(8))[0]

    def text(self):
        return self.read(self.number())

    def values(self):
        return [self.value() for _ in range(self.number())]

    def value(self):
        kind = self.number()
        if kind in (NONE, SEQUENCE):
            return self.values() if kind == SEQUENCE else None
        shape = [self.number() for _ in range(self.number())]
        if kind == TensorProto.STRING:
            return np.array([self.text().decode() for _ in range(math.prod(shape))], object).reshape(shape)
        dtype = helper.tensor_dtype_to_np_dtype(kind)
        return np.frombuffer(bytearray(self.read(math.prod(shape) * dtype.itemsize)), dtype).reshape(shape)

    def call(self, path, inputs, state=None):
        """Gives the outputs and the next state. With a `state`, which may be empty, it is a step of a stream."""
        self.loaded = None
        request = [text(str(path)), numbers(state is not None), text(state or b""), numbers(len(inputs))]
        self.process.stdin.write(b"".join([*request, *map(encoded, inputs)]))
        self.process.stdin.flush()
        failure, state, outputs = self.text(), self.text(), self.values()
        if failure:
            raise pliant.RunError(failure.decode())
        return outputs, state

    def run(self, model, feed):
        """`model` has been compiled on this machine, and has run on inputs of these ranks."""
        inputs = in_order(model.inputs, feed)
        wanted = model, [getattr(value, "ndim", None) for value in inputs]
        if is_new := wanted != self.loaded:
            model.save(self.path, targets=["aarch64"])
        outputs, _ = self.call(self.path if is_new else "", inputs)
        self.loaded = wanted
        return outputs
