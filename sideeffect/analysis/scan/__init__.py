"""`sideeffect scan`: analysing a tree of files, with its settings, baseline and output."""
