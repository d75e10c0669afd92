"""Does the model beat simple baselines on a rolling refit?"""
