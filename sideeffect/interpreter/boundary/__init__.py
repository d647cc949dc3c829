"""The boundary with C code: calling it under its rule, and tracing what it calls back."""
