engine_sources = files('host.c', 'instance.c', 'aggregate/fold.c', 'aggregate/window.c')
engine_lib = static_library('engine', engine_sources, dependencies: proto_dep)
engine_dep = declare_dependency(link_with: engine_lib, dependencies: proto_dep)
