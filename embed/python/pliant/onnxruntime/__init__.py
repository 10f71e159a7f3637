"""ONNX Runtime's Python interface, on Pliant."""
