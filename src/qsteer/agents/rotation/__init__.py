"""Policies that turn an object to recognise it, and the classifier whose beliefs they act on."""
