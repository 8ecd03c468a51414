# One library for each MPI: the site's, which is installed, and for the tests also MPICH.
mpi_compilers = {}
if get_option('mpicc') == 'auto'
    site_mpicc = find_program('mpicc', required: false)
    if site_mpicc.found()
        mpi_compilers += {'trib-mpi': site_mpicc}
    endif
elif get_option('mpicc') != 'none'
    mpi_compilers += {'trib-mpi': find_program(get_option('mpicc'))}
endif
if get_option('tests')
    mpi_compilers += {'trib-mpi-mpich': find_program('mpicc.mpich')}
endif

mpi_policy_sources = files('defaults.c', 'policy.c', '../../proto/text.c') + client_common_sources
mpi_deps = {}
foreach name, mpicc : mpi_compilers
    # Every MPI's wrapper prints its command line for -show, the compiler first.
    compile_args = []
    link_args = []
    foreach word : run_command(mpicc, '-show', check: true).stdout().split()
        if word.startswith('-I')
            compile_args += ['-isystem', word.substring(2)]
        elif word.startswith('-D')
            compile_args += word
        elif word.startswith('-L') or word.startswith('-l') or word.startswith('-Wl,') or word.endswith('.so')
            link_args += word
        endif
    endforeach
    mpi_dep = declare_dependency(compile_args: compile_args, link_args: link_args)
    # Debian's mpicc comes with the launcher, and so may be there without the headers.
    if not cc.has_header('mpi.h', dependencies: mpi_dep, required: name != 'trib-mpi' or get_option('mpicc') != 'auto')
        continue
    endif
    mpi_deps += {name: mpi_dep}
    shared_library(name, 'call.c', 'comm.c', 'join.c', 'report.c', 'segment.c', 'world.c',
                   'entry/bindings.c', 'entry/flavour.c', 'entry/fortran.c', 'entry/fortran_traffic.c',
                   'matrix/matrix.c', 'matrix/traffic.c', 'offload/element.c', 'offload/movement.c',
                   'offload/movement_shared.c', 'offload/reduction.c', 'offload/reduction_shared.c', 'offload/view.c',
                   mpi_policy_sources,
                   dependencies: [libtrib_dep, reduce_dep, mpi_dep, threads, cc.find_library('dl', required: false)],
                   gnu_symbol_visibility: 'hidden', link_args: '-Wl,-Bsymbolic-functions',
                   install: name == 'trib-mpi', install_rpath: '$ORIGIN')
endforeach
