"""The classes that users import to run our models in other libraries."""
