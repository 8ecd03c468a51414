proto_combine_sources = files()
