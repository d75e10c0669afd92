"""The stages that every family shares, from seasons to intervals."""
