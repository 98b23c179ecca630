"""Export of a fitted model as an ONNX graph, from the raw columns to the decision."""
