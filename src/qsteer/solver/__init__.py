"""Batched least squares, compiled."""
