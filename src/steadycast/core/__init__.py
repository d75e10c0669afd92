"""What every other package stands on: panels, windows, distributions and the forecaster."""
