"""The study file: settings, the conditional space and validation."""
