"""GitHub's workflow runs as run records, and one comment for each pull request. No verdict is decided here."""
