"""Do the one-step errors look like noise?"""
