"""The part of ONNX Runtime's tools for transformers that inference needs."""
