"""Python's own operations, carried out on nodes: attributes, calls, operators, iteration."""
