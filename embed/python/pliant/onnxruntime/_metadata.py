"""A model's description, in ONNX Runtime's terms."""

from dataclasses import dataclass, field

from pliant._port import Port, Size

# The element types that ONNX and numpy call differently, apart from the underscore in those of ml_dtypes.
_ONNX_NAMES = {"float32": "float", "float64": "double", "object": "string"}


@dataclass(frozen=True, repr=False)
class NodeArg:
    """An input or output of an `InferenceSession`."""

    name: str
    type: str
    """Such as "tensor(float)" or "seq(tensor(int64))"."""
    _shape: list[Size] = field(hash=False)

    @property
    def shape(self) -> list[Size]:
        """A new list, such as ["batch", None, 3]. It is empty for a sequence, and where the rank is unknown."""
        return self._shape.copy()

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self._shape})"


@dataclass(unsafe_hash=True)
class ModelMetadata:
    """What a model says about itself. An executable keeps only `custom_metadata_map`."""

    custom_metadata_map: dict[str, str] = field(default_factory=dict, hash=False)
    description: str = ""
    domain: str = ""
    graph_description: str = ""
    graph_name: str = ""
    producer_name: str = ""
    version: int = 2**63 - 1  # ONNX Runtime's number for a model that has none.


def node_arg(port: Port) -> NodeArg:
    kind = f"tensor({_ONNX_NAMES.get(port.dtype.name, port.dtype.name.replace('_', ''))})"
    if port.key_dtype is not None:
        kind = f"map({_ONNX_NAMES.get(port.key_dtype.name, port.key_dtype.name)},{kind})"
    if port.is_sequence:
        kind = f"seq({kind})"
    if port.is_optional:
        kind = f"optional({kind})"
    return NodeArg(port.name, kind, [] if port.is_sequence or port.key_dtype is not None else list(port.shape or ()))
