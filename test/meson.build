if get_option('switch')
    subdir('lab')
endif
if get_option('tests')
    check = dependency('check')
    subdir('history')
    subdir('unit')
    subdir('threads')
    if get_option('switch')
        subdir('sim')
        subdir('fuzz')
        subdir('vdev')
        subdir('system')
        subdir('bench')
        subdir('mpi')
    endif
endif
