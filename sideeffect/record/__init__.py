"""The effect record: what a call wrote, in order, and how to undo it."""
