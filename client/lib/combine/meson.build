libtrib_combine_sources = files()
