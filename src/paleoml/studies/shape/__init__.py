"""Identify bones from 3D scans, without landmarks (Vuillien et al.)."""
