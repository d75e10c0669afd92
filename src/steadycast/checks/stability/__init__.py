"""Does the model hold as data arrives?"""
