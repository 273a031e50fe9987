"""The ways to decide a point, locate a flip and confirm it: for a certain failure, a flaky one, and a number."""
