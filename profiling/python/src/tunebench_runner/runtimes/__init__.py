"""What executes a model: Python, libtorch or ONNX Runtime."""
