"""What code defines and what its names mean, read from source files or from this process.

`terms` reads what a body binds, and `program` turns that into the `values` that the engine works
with. Nothing here follows a call: `Program` is given a function for applying decorators.
"""
