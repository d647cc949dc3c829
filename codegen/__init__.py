"""Graphs in, bytecode out: the emitter and the generators of restore, guard and resume code."""
