foreach library, mpi_dep : mpi_deps
    executable(library.replace('trib-mpi', 'mpi-check'), 'main.c', 'movements.c', 'reductions.c', 'scenarios.c',
               'traffic.c', include_directories: root_include, dependencies: [mpi_dep, threads, cc.find_library('m')])
endforeach

test('mpi-policy', executable('test_mpi_policy', 'test_policy.c', mpi_policy_sources, dependencies: unit_dep),
     suite: 'unit')
