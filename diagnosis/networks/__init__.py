"""Running the four networks, on ONNX Runtime."""
