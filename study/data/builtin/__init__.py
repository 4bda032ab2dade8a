"""The corpora that need no files of the user's."""
