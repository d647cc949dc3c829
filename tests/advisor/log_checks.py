"""Reads the text log with real protobuf."""

import pytest


def parse_text_log(path):
    example_pb2 = pytest.importorskip("tfrecord.example_pb2")
    from google.protobuf import text_format

    example = text_format.Parse(path.read_text(), example_pb2.SequenceExample())
    return {
        name: [(*step.int64_list.value, *step.float_list.value) for step in column.feature]
        for name, column in example.feature_lists.feature_list.items()
    }


def joined(records):
    """The columns of a streaming log, with its contexts one after another."""
    columns = {}
    for record in records.values():
        for name, steps in record.items():
            columns.setdefault(name, []).extend(steps)
    return columns
