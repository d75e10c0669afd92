"""How good were the forecasts that somebody made?"""
