"""The only truth: plain files in a folder or on S3."""
