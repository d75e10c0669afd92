"""What a blend is made of."""
