"""Finds the node at which two runtimes begin to differ. Importing this needs the onnx package.

It cuts the graph after some node, and compares the values that cross the cut. Bisection ends at a node before which
they agree and after which they do not. Making every value an output would take one run, but would stop the fusions that
a difference may come from.
"""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx

from pliant.compare._agreement import Agreement, agreement
from pliant.compare._runtimes import ONNX_RUNTIME, PLIANT, Runtimes


def first_difference(path: Path, outputs: Collection[str], runtimes: Runtimes, tolerance: float) -> list[str]:
    """Lines of text. `outputs` are those that differ."""
    model, part = onnx.load(path), runtimes.folder / "part.onnx"
    onnx.save(model, part, save_as_external_data=True, location="part.data")  # From here on, it only refers to them.
    _declare_ranks(model.graph, runtimes)
    nodes = _nodes_behind(model.graph, outputs)
    if not nodes:
        return ["no node computes them"]
    reads = [_reads(node) for node in nodes]
    last_use = {name: i for i, names in enumerate(reads) for name in names} | dict.fromkeys(outputs, len(nodes))
    crossing: dict[int, dict[str, Agreement]] = {-1: {}}

    def differs_after(last: int) -> bool:
        if last not in crossing:
            names = [
                name for node in nodes[: last + 1] for name in node.output if name and last_use.get(name, 0) > last
            ]
            _save_part(model, nodes[: last + 1], names, part)
            ours, theirs = (runtimes.measure(runtime, part).outputs for runtime in (PLIANT, ONNX_RUNTIME))
            crossing[last] = {name: agreement(ours[name], theirs[name], tolerance) for name in names}
        return not all(value.holds for value in crossing[last].values())

    first = bisect.bisect_left(range(len(nodes) - 1), True, key=differs_after)
    if not differs_after(first):
        return ["they agree once the other outputs are left out, so the difference comes from an optimization"]
    node = nodes[first]
    label = f'node "{node.name}"' if node.name else f'the node that makes "{next(filter(None, node.output))}"'
    lines = [f"the first to differ is {label} ({node.op_type})"]
    lines += [
        f"  its input {name}: {value.text}" for name, value in crossing[first - 1].items() if name in reads[first]
    ]
    for name, value in crossing[first].items():
        if not value.holds:
            lines.append(f"  {'its output' if name in node.output else 'with it, the value'} {name}: {value.text}")
    return lines


def _declare_ranks(graph: onnx.GraphProto, runtimes: Runtimes) -> None:
    """Pliant needs them in order to work out the types of the new outputs."""
    for port in graph.input:
        given = runtimes.feed.get(port.name)
        if isinstance(given, np.ndarray) and port.type.HasField("tensor_type") and not port.type.tensor_type.shape.dim:
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, [None] * given.ndim))


def _reads(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = set(node.input) - {""}
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in graph.input} | {value.name for value in graph.initializer}
        own |= {name for inner in graph.node for name in inner.output}
        names |= {value.name for value in graph.output}.union(*map(_reads, graph.node)) - own
    return names


def _nodes_behind(graph: onnx.GraphProto, outputs: Collection[str]) -> list[onnx.NodeProto]:
    """Those that `outputs` depend on, in the file's order wherever that is a valid one."""
    makers = {name: i for i, node in enumerate(graph.node) for name in node.output if name}
    waits_for: dict[int, set[int]] = {}
    users = defaultdict(list)
    pending = [makers[name] for name in outputs if name in makers]
    while pending:
        if (i := pending.pop()) not in waits_for:
            waits_for[i] = {makers[name] for name in _reads(graph.node[i]) if name in makers}
            pending += waits_for[i]
            for maker in waits_for[i]:
                users[maker].append(i)

    order, ready = [], sorted(i for i, makers in waits_for.items() if not makers)
    while ready:
        order.append(done := heapq.heappop(ready))
        for user in users[done]:
            waits_for[user].remove(done)
            if not waits_for[user]:
                heapq.heappush(ready, user)
    return [graph.node[i] for i in order]


def _save_part(model: onnx.ModelProto, nodes: list[onnx.NodeProto], outputs: list[str], path: Path) -> None:
    part = onnx.ModelProto()
    part.CopyFrom(model)
    del part.graph.node[:], part.graph.output[:], part.graph.value_info[:]
    part.graph.node.extend(nodes)
    part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    path.write_bytes(part.SerializeToString())
