store_needs = [common_dep, dependency('lmdb'), dependency('libxxhash')]
store_dep = declare_dependency(
    link_with: static_library('control-store', 'backup.c', 'directory.c', 'format.c', 'store.c', 'verify.c',
                              dependencies: store_needs),
    dependencies: store_needs)
