install_headers('../client/include/trib/program.h', subdir: 'trib')

# Hosts need them too, for their operators.
foreach name : ['exactsum', 'ratelimit', 'statsd']
    shared_module(name, name + '.c', name_prefix: '', include_directories: trib_include,
                  dependencies: cc.find_library('m'), gnu_symbol_visibility: 'hidden',
                  install: true, install_dir: program_folder)
endforeach
