project('tributary', 'c', version: '0.1.0', meson_version: '>= 0.61',
        default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'optimization=3'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DTRIB_BUILD_VERSION="@0@"'.format(meson.project_version()),
                      '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', language: 'c')
root_include = include_directories('.')
threads = dependency('threads')

subdir('proto')
subdir('client')
subdir('programs')
if get_option('switch')
    subdir('dataplane')
    subdir('control')
endif
if get_option('tests')
    subdir('examples')
endif
subdir('test')
subdir('packaging')
