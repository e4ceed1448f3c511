"""The pipeline's way in.

Python puts a script's folder first on its path, so a DVC experiment runs its own copy of the code
and not the installed one.
"""

import sys

from paleoml.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["stage", *sys.argv[1:]]))
