"""How many parameters did the fit really use?"""
