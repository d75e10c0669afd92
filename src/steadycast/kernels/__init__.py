"""Compiled numerical code: arrays in, arrays out, failures as status codes."""
