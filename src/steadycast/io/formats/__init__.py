"""Files and frames to tables, and back."""
