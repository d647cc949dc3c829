"""Bytecode in, graphs out: the lowering, neutral instructions, value nodes and diagnostics."""
