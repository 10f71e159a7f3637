"""Builds unrolled recurrent models."""

import numpy as np
import onnx
from harness import normal, opsets
from onnx import helper, numpy_helper

WIDTH = 5


class Trace:
    """Writes down nodes as a tracing exporter does. `x` is [steps, batch, WIDTH]."""

    def __init__(self, steps, declared_steps=None, batch="batch"):
        self.steps, self.nodes, self.constants = steps, [], []
        self.shapes = {"x": [declared_steps or steps, batch, WIDTH], "h0": [batch, WIDTH]}

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.name_of(normal(*shape, seed=len(self.constants)) / 3)

    def __getattr__(self, op_type):
        def add(*operands, results=1, **attributes):
            names = [f"v{len(self.nodes)}_{i}" for i in range(results)]
            self.nodes.append(helper.make_node(op_type, list(map(self.name_of, operands)), names, **attributes))
            return names if results > 1 else names[0]

        return add

    def rows(self, of="x"):
        return [self.Gather(of, t) for t in range(self.steps)]

    def stack(self, rows, axis=0):
        return self.Concat(*(self.Unsqueeze(row, [axis]) for row in rows), axis=axis)

    def lstm(self, width=WIDTH):
        w, r, bias = self.weights(width, 4 * WIDTH), self.weights(WIDTH, 4 * WIDTH), self.weights(4 * WIDTH)

        def cell(x, state):
            gates = self.Add(self.Gemm(x, w, bias), self.MatMul(state[0], r))
            i, f, g, o = self.Split(gates, axis=1, num_outputs=4, results=4)
            c = self.Add(self.Mul(self.Sigmoid(f), state[1]), self.Mul(self.Sigmoid(i), self.Tanh(g)))
            return self.Mul(self.Sigmoid(o), self.Tanh(c)), c

        return cell

    def layer(self, rows, start="h0", width=WIDTH):
        cell, states = self.lstm(width), [(start, start)]
        for row in rows:
            states.append(cell(row, states[-1]))
        return [h for h, _ in states[1:]]

    def bidirectional(self, rows, width=WIDTH):
        both = zip(self.layer(rows, width=width), self.layer(rows[::-1], width=width)[::-1], strict=True)
        return [self.Concat(*pair, axis=1) for pair in both]

    def model(self, outputs):
        inputs = [helper.make_tensor_value_info(name, 1, shape) for name, shape in self.shapes.items()]
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "trace", inputs, ports, self.constants)
        return helper.make_model(graph, opset_imports=opsets(21), ir_version=10)


def feeds(steps, batches=(1, 3)):
    return [{"x": normal(steps, batch, WIDTH), "h0": normal(batch, WIDTH)} for batch in batches]
