"""Promising ground for fossils, from a satellite image and a few known sites."""
