subdir('space')

engine_sources = files('host.c', 'instance.c', 'pace.c', 'aggregate/fold.c', 'aggregate/link.c', 'aggregate/relay.c',
                       'aggregate/tile.c', 'aggregate/window.c',
                       'combine/build.c', 'combine/life.c', 'combine/memory.c', 'combine/route.c', 'combine/table.c') + space_sources
engine_lib = static_library('engine', engine_sources, dependencies: proto_dep)
engine_dep = declare_dependency(link_with: engine_lib, dependencies: proto_dep)
