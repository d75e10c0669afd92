"""Are the newest values surprising, missing or stale?"""
