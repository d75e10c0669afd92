"""Saved models. docs/production.md describes the format."""
