"""Going through functions with abstract values, to find what they may change.

`flow` walks one function's instructions, and `solver` joins callers and callees. Almost any
operation may call a function in turn, so the lower modules reach the upper ones, and the models,
through the `Engine` interface that each frame carries.
"""
