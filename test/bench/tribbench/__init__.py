"""The harness behind `./run bench`."""
