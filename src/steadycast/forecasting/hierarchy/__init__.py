"""Forecasts that add up: the sums over a panel's ids, and their reconciliation."""
