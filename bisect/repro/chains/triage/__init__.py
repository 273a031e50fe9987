"""`repro triage`: from a report's programs to a lead, and from a lead to `bisect`'s answer."""
