"""What a law, a campaign or a lockdown did to a series."""
