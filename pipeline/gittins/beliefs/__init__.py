"""Arms that are one of finitely many types."""
