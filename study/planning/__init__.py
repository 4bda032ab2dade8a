"""Which trials a study needs, which runs next, and what they will cost."""
