"""Sending trials to the experiment trackers that `track` names."""
