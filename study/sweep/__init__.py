"""Planning a study, scheduling its trials, and the Ray Tune driver that runs them."""
