"""The main jobs: fit, forecast, update, save and load."""
