"""Past forecasts: their origins, their record and their scores."""
