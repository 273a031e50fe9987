"""The chain behind `repro diff`: both sides as they are, then rebuilt, and then the stages of a bump."""
