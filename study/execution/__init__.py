"""Running trials, in this process or under Ray Tune."""
