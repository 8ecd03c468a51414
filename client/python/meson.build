# The package's one compiled module, with libtrib inside. pip builds this, through pyproject.toml.
py = import('python').find_installation(pure: false)

wrappers = custom_target('wrappers', input: ['wrap.py', '../include/trib.h'], output: '_libtrib.c',
                         command: [py, '@INPUT@', '@OUTPUT@'])

if meson.version().version_compare('>= 1.3')
    # Hiding libtrib's names keeps it apart from another version that libtrib-mpi.so brings into the process.
    alias_target('python', py.extension_module('_libtrib', wrappers,
        objects: libtrib.extract_all_objects(recursive: true),
        include_directories: trib_include, dependencies: libtrib_deps,
        override_options: ['warning_level=0'],
        link_args: ['-Wl,-z,nodelete', libtrib_lto, '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
        link_depends: 'exports.map', limited_api: '3.11', subdir: 'trib',
        install: true, install_tag: 'python-runtime'))
else
    error('the Python package needs meson 1.3; build it with pip, which brings that along')
endif

install_subdir('trib', install_dir: py.get_install_dir(), install_tag: 'python-runtime',
               exclude_directories: ['__pycache__', 'torch/__pycache__'])
