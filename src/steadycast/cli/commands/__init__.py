"""One module for each job, holding its `command`."""
