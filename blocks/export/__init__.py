"""A trained network made ready for use: batch norm folded, or as an ONNX graph in float32 or int8."""
