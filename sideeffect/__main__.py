"""`python -m sideeffect`."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:  # the current folder may have a `json.py` of its own
        sys.path.append(sys.path.pop(0))
    from sideeffect.cli import main

    sys.exit(main())
