"""Find the calendar that the times of each series follow."""
