"""A fitted model as an ONNX graph, from the user's raw columns to the decision."""
