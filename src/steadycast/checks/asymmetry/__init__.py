"""Does a driver act alike up and down?"""
