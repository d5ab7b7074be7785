"""Experiment presets, and Ray Tune's configuration for each search."""
