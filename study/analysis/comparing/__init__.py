"""The questions that a study asks, and their verdicts."""
