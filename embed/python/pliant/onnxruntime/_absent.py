"""Classes that programs name in their annotations and isinstance checks. Making an instance is refused."""

from typing import Any, NoReturn

from pliant.onnxruntime._errors import refusal


class SparseTensor:
    """Refused."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self.sparse_coo_from_numpy()

    @staticmethod
    def sparse_coo_from_numpy(*arguments: Any, **keywords: Any) -> NoReturn:
        raise refusal("Pliant takes no sparse tensors; give the model dense inputs")

    sparse_csr_from_numpy = sparse_coo_from_numpy


class LoraAdapter:
    """Refused."""

    def __init__(self) -> None:
        raise refusal("Pliant applies no adapters; give their weights as inputs")


class ModelCompiler:
    """Refused."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        raise refusal("Pliant compiles for none of ONNX Runtime's providers; `pliant compile` makes an executable")
