"""Calendars: which time each position of a series stands for."""
