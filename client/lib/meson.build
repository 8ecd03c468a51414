client_settings_sources = files('error.c', 'names.c', 'sized.c', 'settings/check.c', 'settings/client.c',
                                'settings/group.c', 'settings/key.c', 'settings/launcher.c',
                                'settings/source.c') + client_common_sources

# A pipelined request is a dozen small calls across files, which cost as much as the work unless inlined.
libtrib_lto = cc.get_id() == 'gcc' ? ['-flto=auto'] : []
libtrib_deps = [proto_dep, threads, dependency('libxxhash').partial_dependency(compile_args: true)]

# It is never unloaded, because it may have a thread running.
libtrib = shared_library('trib', 'client.c', 'operator.c', 'progress.c', 'request.c', 'socket.c',
                         'combine/combine.c', 'combine/merger.c', 'combine/records.c', 'combine/spill.c',
                         'group/check.c', 'group/collective.c', 'group/group.c',
                         'space/atomic.c', 'space/call.c', 'space/listing.c', 'space/lock.c', 'space/question.c',
                         'space/sequence.c', 'space/space.c', 'space/topic.c', client_settings_sources,
                         include_directories: trib_include, dependencies: libtrib_deps,
                         gnu_symbol_visibility: 'hidden', c_args: libtrib_lto,
                         link_args: ['-Wl,-z,nodelete', libtrib_lto, '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
                         link_depends: 'exports.map', version: meson.project_version(), soversion: 0, install: true)
libtrib_dep = declare_dependency(link_with: libtrib, include_directories: trib_include)

install_headers('../include/trib.h')
import('pkgconfig').generate(name: 'trib', libraries: ['-L${libdir}', '-ltrib'],
                             description: 'Collectives, sequences, locks and atomic operators on a Tributary switch')
