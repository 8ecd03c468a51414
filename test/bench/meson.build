executable('mpi-perf', 'mpi_perf.c', '../../client/lib/names.c',
           dependencies: [cli_dep, reduce_dep, dependency('ompi-c', include_type: 'system')])

executable('mpi-halo', 'mpi_halo.c', dependencies: dependency('ompi-c', include_type: 'system'))

executable('allreduce-loop', 'allreduce_loop.c', dependencies: libtrib_dep, include_directories: root_include)
executable('many-groups', 'many_groups.c', dependencies: libtrib_dep, include_directories: root_include)

engine_bench = executable('engine-bench', 'engine_bench.c', 'engine_ranks.c', 'ring_rig.c',
                          dependencies: [dataplane_dep, proto_dep])
test('engine-bench', engine_bench, args: '--once', suite: 'unit')
test('engine-bench-two-lcores', engine_bench, args: ['--once', '--jumbo', '--two-lcores'], suite: 'unit')
shared_module('f32sum', 'f32sum.c', name_prefix: '', include_directories: trib_include)
executable('trib-load', 'load/load.c', 'load/trib.c', dependencies: libtrib_dep, include_directories: root_include)

if get_option('peers')
    executable('redis-load', 'load/load.c', 'load/redis.c', include_directories: root_include,
               dependencies: dependency('hiredis', include_type: 'system'))
endif

combine_bench = executable('combine-bench', 'combine_bench.c', 'combine_ranks.c', 'ring_rig.c',
                           dependencies: [dataplane_dep, proto_dep, cc.find_library('m', required: false)])
test('combine-bench', combine_bench, args: ['zipf', '50000', '--once'], suite: 'unit')

telemetry_bench = executable('telemetry-bench', 'telemetry_bench.c', 'engine_ranks.c', 'ring_rig.c',
                             dependencies: [dataplane_dep, proto_dep])
test('telemetry-bench', telemetry_bench, args: '--once', suite: 'unit')
