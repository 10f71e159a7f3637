"""The calls that are kept beside a saved executable, as an .npz file.

An array is named CALL/inputs/PORT or CALL/outputs/PORT. The items of a sequence add /POSITION, the values of a map
add /=KEY, and an empty optional is left out.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

Values = dict[str, np.ndarray | list[np.ndarray] | dict[int, float]]


@dataclass
class Call:
    inputs: Values = field(default_factory=dict)
    outputs: Values = field(default_factory=dict)


def write_calls(path: Path, calls: list[Call]) -> None:
    arrays = {}
    for number, call in enumerate(calls):
        for side, values in vars(call).items():
            for port, value in values.items():
                name = f"{number}/{side}/{port}"
                if type(value) is list:
                    arrays |= {f"{name}/{i}": item for i, item in enumerate(value)}
                elif type(value) is dict:
                    arrays |= {f"{name}/={key}": item for key, item in value.items()}
                else:
                    arrays[name] = value
    np.savez_compressed(path, **arrays)


def read_calls(path: Path) -> list[Call]:
    calls: dict[str, Call] = defaultdict(Call)
    with np.load(path) as arrays:
        for name, array in arrays.items():
            number, side, port, *position = name.split("/")
            values = getattr(calls[number], side)
            if position and position[0].startswith("="):
                values.setdefault(port, {})[int(position[0][1:])] = array.item()
            else:
                values[port] = [*values.get(port, []), array] if position else array
    return list(calls.values())
