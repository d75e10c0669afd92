"""What the exponential smoothing families are made of."""
