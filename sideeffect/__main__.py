"""`python -m sideeffect`."""

import sys

if __name__ == "__main__":
    from sideeffect.cli import main

    sys.exit(main())
