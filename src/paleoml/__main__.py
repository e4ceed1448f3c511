"""Run the command as ``python -m paleoml``."""

from paleoml.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
