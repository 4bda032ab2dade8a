"""The scripts that exports carry. Each stands alone, and imports nothing of ours."""
