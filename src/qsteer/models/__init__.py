"""A formula turned into compiled values, Jacobians and move scores; the built-in models."""
