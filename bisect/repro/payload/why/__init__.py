"""What a trial records so that its failure can be explained: deprecation warnings, and which code ran."""
