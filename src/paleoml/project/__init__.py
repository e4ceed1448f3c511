"""A DVC project: its layout, its stages, and the commands that make and run one."""
