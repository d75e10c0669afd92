"""What the ARIMA families are made of."""
