"""`repro bounds`: whether the lowest releases that a project allows pass its tests."""
