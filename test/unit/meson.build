# Each test program defines unit_suite() and links this.
unit_dep = declare_dependency(sources: files('main.c'), dependencies: check, include_directories: root_include)

subdir('proto')
subdir('client')
subdir('history')
if get_option('switch')
    subdir('dataplane')
    subdir('control')
    subdir('manager')
    subdir('secure')
    subdir('topology')
    test('layers', find_program('/usr/bin/python3', 'python3'), args: [files('layers.py'), proto_lib, engine_lib, manager_lib],
         workdir: meson.project_source_root(), suite: 'unit')
endif
