"""The parts of a report, as blocks of a document."""
