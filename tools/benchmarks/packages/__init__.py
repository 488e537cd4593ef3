"""Packages from PyPI, unchanged, on Relay VM and on ONNX Runtime."""
