"""fit(): checks input, picks the method and returns a FitResult."""
