"""How far do a few shocks throw the model?"""
