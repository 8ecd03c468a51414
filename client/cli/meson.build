# The parts that need only trib.h's names from libtrib. The tests and the MPI peer are built on them too.
cli_dep = declare_dependency(
    link_with: static_library('cli',
        'findings.c', 'half.c', 'input.c', 'measure.c', 'message.c', 'number.c', 'options.c', 'pattern.c', 'plan.c',
        'sweep.c', '../lib/text.c', include_directories: [root_include, trib_include]),
    include_directories: [root_include, trib_include],
    dependencies: [proto_dep, cc.find_library('m', required: false)])

# The run path lets an installation find its own libtrib, in a home folder or after a move.
cli_prefix = get_option('bindir') == 'bin' ? '$ORIGIN/..' : get_option('prefix')
trib_program = executable('trib', 'atomic.c', 'call.c', 'collectives.c', 'combine.c', 'combine_format.c', 'combine_lines.c',
    'descendants.c', 'doctor.c', 'guard.c', 'keygen.c', 'lock.c', 'main.c',
    'membership.c', 'perf.c', 'sequence.c', 'space.c',
    dependencies: [cli_dep, libtrib_dep],
    install: true, install_rpath: cli_prefix / get_option('libdir'))
