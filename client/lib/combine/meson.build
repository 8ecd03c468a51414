libtrib_combine_sources = files('combine.c', 'merger.c', 'records.c', 'spill.c')
