"""The folder that one training produces: its manifest, its storage and its migrations."""
