"""Runs the examples of README.md and docs/. pages.py reads the pages, and shell.py runs their blocks."""
