"""Scripts as people have them: notebooks, transcripts, and files with a header of requirements."""
