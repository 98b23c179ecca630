"""Reading and writing tables, saved models and ONNX files."""
