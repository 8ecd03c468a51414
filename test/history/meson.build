history_dep = declare_dependency(
    link_with: static_library('history', 'history.c', 'key.c', 'lock.c', 'sequence.c',
                              include_directories: root_include, dependencies: dependency('libxxhash')),
    include_directories: root_include)

executable('trib-history', 'main.c', dependencies: history_dep)
executable('trib-record', 'record.c', dependencies: libtrib_dep)
executable('trib-fill', 'fill.c', dependencies: libtrib_dep)
