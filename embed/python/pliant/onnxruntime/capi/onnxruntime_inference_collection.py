"""The classes that ONNX Runtime writes in Python."""

from pliant.onnxruntime import InferenceSession, IOBinding, OrtDevice, OrtValue, SparseTensor, copy_tensors

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session", "SparseTensor", "copy_tensors"]
