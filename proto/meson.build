subdir('combine')
subdir('kernels')
subdir('program')
subdir('secure')

proto_sources = files('agenda.c', 'batch.c', 'call.c', 'channel.c', 'codec.c', 'congestion.c', 'dialer.c', 'failure.c', 'handshake.c',
                      'member.c', 'membership.c', 'message.c', 'operator.c', 'pack.c', 'path.c',
                      'path_receive.c', 'path_send.c',
                      'ranks.c', 'session.c', 'text.c',
                      'collective/cargo.c', 'collective/exchange.c', 'collective/lane.c', 'collective/plan.c',
                      'collective/sizes.c', 'collective/stage.c',
                      'space/homes.c', 'space/ids.c', 'space/lock.c', 'space/pipe.c', 'space/space.c', 'space/subscription.c')
proto_lib = static_library('proto', proto_sources, proto_combine_sources, proto_secure_sources,
                           dependencies: [xxhash_header, proto_secure_needs],
                           include_directories: root_include, pic: true,
                           gnu_symbol_visibility: 'hidden')
proto_dep = declare_dependency(link_with: [program_image_lib, proto_lib], include_directories: root_include,
                               dependencies: reduce_dep)
