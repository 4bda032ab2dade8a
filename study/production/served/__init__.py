"""The scripts that exports carry. Our modules that one imports are copied into it."""
