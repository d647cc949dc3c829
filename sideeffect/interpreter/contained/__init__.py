"""Calls of contained C code, which changes only what its arguments reach.

`reach` takes a picture of the old part of that, `changes` turns what differs afterwards into writes
of the record, and `calls` goes along with the call.
"""
