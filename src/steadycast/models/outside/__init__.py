"""Forecasters that are not ours: a function, a model of another library, a pretrained network."""
