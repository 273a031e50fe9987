"""The chain of stages behind `repro bump`: both states, the changes that fail, their releases and commits."""
