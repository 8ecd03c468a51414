executable('mpi-perf', 'mpi_perf.c', '../../client/lib/names.c',
           dependencies: [cli_dep, reduce_dep, dependency('ompi-c', include_type: 'system')])
