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
endif
