client_settings_sources = files('error.c', 'launcher.c', 'names.c', 'settings.c', 'settings_source.c', 'text.c')

# It is never unloaded, because it may have a thread running.
libtrib = shared_library('trib', 'client.c', 'group.c', 'progress.c', 'request.c', 'socket.c', client_settings_sources,
                         include_directories: trib_include, dependencies: [proto_dep, threads],
                         gnu_symbol_visibility: 'hidden', link_args: '-Wl,-z,nodelete',
                         version: meson.project_version(), soversion: 0, install: true)
libtrib_dep = declare_dependency(link_with: libtrib, include_directories: trib_include)

install_headers('../include/trib.h')
import('pkgconfig').generate(name: 'trib', libraries: ['-L${libdir}', '-ltrib'],
                             description: 'Collectives that a Tributary switch computes')
