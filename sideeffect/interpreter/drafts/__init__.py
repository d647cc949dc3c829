"""Drafts: dry runs that leave their record until somebody asks for it.

A draft runs compiled code on bare values. It notes how to undo each write, and puts each value that
it reads or makes on a tape. To *recall* it is to run its routines once more in the tracer's loop,
with the tape in place of the heap. That gives the nodes, the writes and the logs of a full trace.

Each module has the steps of a draft, and after each step the recall that takes from the tape what
that step put there. `tests/tracer/test_drafts.py` holds the outcome to that of a full trace.
"""
