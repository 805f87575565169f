"""Old logs, brought in through the same consent, tombstones and redaction as posted traces."""
