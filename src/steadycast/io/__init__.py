"""Files and frames in, the panel and its calendar, frames out."""
