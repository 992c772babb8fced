"""The result of a study, and the schemas of its stored files."""
