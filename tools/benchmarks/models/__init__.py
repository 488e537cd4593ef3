"""Real models and their inputs, for the benchmark and for tests/models."""
