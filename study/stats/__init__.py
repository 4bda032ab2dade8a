"""Arrays in, intervals out. Nothing here knows of a store or a config."""
