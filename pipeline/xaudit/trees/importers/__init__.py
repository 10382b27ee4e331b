"""One importer per library. Each library's split rule is settled here."""
