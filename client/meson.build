trib_include = include_directories('include')
subdir('lib')
subdir('jvm/native')
subdir('cli')
subdir('mpi')
if get_option('python')
    subdir('python')
endif
