"""The tracer: an interpreter of neutral instructions that runs on real values and records them."""
