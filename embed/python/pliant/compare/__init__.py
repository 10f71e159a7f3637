"""`pliant compare`: a model on Pliant beside the ONNX Runtime that is installed."""
