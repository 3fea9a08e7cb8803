"""Pure algorithms, with no knowledge of streams or servers."""
