"""What a forecast is made of."""
