"""Everything that talks to a server. A failure that may pass is raised as `Unavailable`."""
