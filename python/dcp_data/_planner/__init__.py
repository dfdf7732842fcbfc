"""The planner as a library. See docs/guides/planning.md."""
