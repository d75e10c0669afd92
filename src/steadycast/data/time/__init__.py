"""Frequencies and calendars."""
