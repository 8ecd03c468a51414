trib_include = include_directories('include')
# libtrib exports none of these, so the command and the MPI library compile their own copies.
client_common_sources = files('common/process.c', 'common/scan.c')
subdir('lib')
subdir('jvm/native')
subdir('cli')
subdir('mpi')
if get_option('python')
    subdir('python')
endif
