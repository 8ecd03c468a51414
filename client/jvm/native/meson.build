# The library that goes into tributary.jar, with libtrib inside. scripts/jvm.sh asks for it by name.
javac = find_program('javac', required: false)
if not javac.found()
    subdir_done()
endif

fs = import('fs')
jdk = fs.parent(fs.parent(run_command('readlink', '-f', javac.full_path(), check: true).stdout().strip()))
if not fs.exists(jdk / 'include/jni.h')
    subdir_done()
endif

shared_library('tribjni', 'client.c', 'collective.c', 'combine.c', 'glue.c', 'space.c', '../../common/arguments.c',
               objects: libtrib.extract_all_objects(recursive: true),
               include_directories: trib_include, dependencies: libtrib_deps,
               c_args: ['-isystem' + jdk / 'include', '-isystem' + jdk / 'include/linux'],
               link_args: ['-Wl,-z,nodelete', libtrib_lto,
                           '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
               link_depends: 'exports.map', gnu_symbol_visibility: 'hidden', build_by_default: false)
