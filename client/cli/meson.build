# The parts that need only trib.h's names from libtrib. The tests and the MPI peer are built on them too.
cli_dep = declare_dependency(
    link_with: static_library('cli',
        'message.c', 'options.c', 'reader.c', 'values.c', 'doctor/findings.c',
        'numbers/half.c', 'numbers/input.c', 'numbers/number.c',
        'perf/measure.c', 'perf/pattern.c', 'perf/plan.c', 'perf/sweep.c', client_common_sources,
        include_directories: [root_include, trib_include]),
    include_directories: [root_include, trib_include],
    dependencies: [proto_dep, cc.find_library('m', required: false)])

# The run path lets an installation find its own libtrib, in a home folder or after a move.
cli_prefix = get_option('bindir') == 'bin' ? '$ORIGIN/..' : get_option('prefix')
trib_program = executable('trib', 'collectives.c', 'group.c', 'keygen.c', 'main.c', 'status.c', '../common/arguments.c',
    'combine/combine.c', 'combine/format.c', 'combine/lines.c', 'doctor/doctor.c', 'perf/perf.c',
    'space/atomic.c', 'space/call.c', 'space/descendants.c', 'space/guard.c', 'space/lock.c', 'space/sequence.c',
    'space/space.c',
    dependencies: [cli_dep, libtrib_dep],
    install: true, install_rpath: cli_prefix / get_option('libdir'))
