# These need no running switch, so tests and fuzzers take them alone.
atlas_sources = files('atlas.c', 'describe.c', 'problems.c', 'report.c')
topology_sources = atlas_sources + files('inspect.c', 'topology.c')
