"""The Action's side: event, summary and comment."""
