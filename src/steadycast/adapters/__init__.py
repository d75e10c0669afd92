"""Dask, Spark, statsforecast and sktime."""
