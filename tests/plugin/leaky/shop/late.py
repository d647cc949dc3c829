"""First imported during a test, which then changes it."""

TABLE = {"a": 1}
