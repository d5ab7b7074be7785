"""Policies that move an ultrasound probe, and the Navigator that runs them. See docs/probe.md.

Nothing here loads Ray or torch.
"""
