"""What a report's figures and examples show."""
