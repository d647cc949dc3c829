"""The `builtins` module and its types. Those that spell an operation are the interpreter's."""
