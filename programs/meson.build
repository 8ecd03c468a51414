install_headers('../client/include/trib/program.h', subdir: 'trib')

# Every NAME.c here is a program. Hosts need them too, for their operators.
fs = import('fs')
foreach name : ['exactsum', 'ratelimit', 'statsd']
    if fs.exists(name + '.c')
        shared_module(name, name + '.c', name_prefix: '', include_directories: trib_include,
                      dependencies: cc.find_library('m'), gnu_symbol_visibility: 'hidden',
                      install: true, install_dir: program_folder)
    endif
endforeach
