"""The checks: each asks one question of a model and answers with tables and a verdict."""
