"""Tables, verdicts and picking, from the store alone."""
