"""The model pipeline, its stages, the model families and the replay."""
