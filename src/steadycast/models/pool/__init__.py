"""What a series borrows from its peers: their index, slopes, spread and closures."""
