engine_sources = files('host.c', 'instance.c', 'pace.c', 'aggregate/fold.c', 'aggregate/link.c', 'aggregate/relay.c',
                       'aggregate/tile.c', 'aggregate/window.c',
                       'atomics/key.c', 'atomics/list.c', 'atomics/operate.c',
                       'combine/build.c', 'combine/life.c', 'combine/memory.c', 'combine/route.c', 'combine/table.c',
                       'locks/charter.c', 'locks/lease.c', 'locks/queue.c', 'sequencer/sequence.c', 'sequencer/topic.c',
                       'space/heap.c', 'space/index.c', 'space/journal.c', 'space/link.c', 'space/survey.c',
                       'space/table.c')
engine_lib = static_library('engine', engine_sources, dependencies: proto_dep)
engine_dep = declare_dependency(link_with: engine_lib, dependencies: proto_dep)
