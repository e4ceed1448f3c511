"""Meshes and landmarks."""
