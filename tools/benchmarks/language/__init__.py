"""Language models beside ONNX Runtime GenAI and llama.cpp."""
