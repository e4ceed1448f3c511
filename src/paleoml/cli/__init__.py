"""The `paleoml` command."""
