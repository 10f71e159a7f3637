"""What running a module can change in it: attributes, buffers, and the lists and dicts that it holds."""

import copy
from typing import Any

import torch


class ModuleState:
    """Remembers them as they are now."""

    def __init__(self, module: Any) -> None:
        attributes = [vars(part) for part in module.modules()]
        values = [value for owner in attributes for value in owner.values()]
        containers = attributes + [value for value in values if isinstance(value, dict | list)]
        self._containers = [(container, copy.copy(container)) for container in containers]
        tensors = [*module.buffers(), *(value for value in values if isinstance(value, torch.Tensor))]
        self._tensors = [(tensor, tensor.clone()) for tensor in tensors]

    def restore(self) -> None:
        for container, saved in self._containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(saved)
        for tensor, saved in self._tensors:
            if not torch.equal(tensor, saved):
                tensor.resize_as_(saved).copy_(saved)
