client_settings_sources = files('error.c', 'launcher.c', 'names.c', 'settings.c', 'settings_key.c', 'settings_source.c', 'text.c')

# A pipelined request is a dozen small calls across files, which cost as much as the work unless inlined.
libtrib_lto = cc.get_id() == 'gcc' ? ['-flto=auto'] : []
libtrib_deps = [proto_dep, threads, dependency('libxxhash').partial_dependency(compile_args: true)]
subdir('combine')

# It is never unloaded, because it may have a thread running.
libtrib = shared_library('trib', 'arguments.c', 'atomic.c', 'call.c', 'client.c', 'collective.c', 'group.c', 'listing.c', 'lock.c',
                         'operator.c', 'progress.c', 'request.c', 'sequence.c', 'socket.c', 'space.c', 'topic.c',
                         client_settings_sources, libtrib_combine_sources,
                         include_directories: trib_include, dependencies: libtrib_deps,
                         gnu_symbol_visibility: 'hidden', c_args: libtrib_lto,
                         link_args: ['-Wl,-z,nodelete', libtrib_lto],
                         version: meson.project_version(), soversion: 0, install: true)
libtrib_dep = declare_dependency(link_with: libtrib, include_directories: trib_include)

install_headers('../include/trib.h')
import('pkgconfig').generate(name: 'trib', libraries: ['-L${libdir}', '-ltrib'],
                             description: 'Collectives, sequences, locks and atomic operators on a Tributary switch')
