"""The audit and its page."""
