"""Hyperparameter searches for Ray Tune."""
