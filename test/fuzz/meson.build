# They link only with clang, in the build that scripts/fuzz.sh makes. Each takes no more than it needs, since
# that build is most of the suite's time.
fuzz_programs = {
    'wire': [files('wire.c', 'tamper.c', '../sim/buffers.c', '../sim/disk.c', '../sim/job.c', '../sim/network.c',
                   '../sim/oracle.c', '../sim/random.c', '../sim/secrecy.c', '../sim/switch.c', '../sim/world.c',
                   '../sim/spaces/user.c'),
             [manager_dep, cc.find_library('m')], []],
    'switch': [files('switch.c', 'frames.c', 'state.c', '../../control/config/conf.c', '../../control/config/rules.c',
                     '../../control/config/rules_port.c', '../../control/config/screen.c',
                     '../../control/config/settings.c', '../../control/config/source.c',
                     '../../control/config/values.c', '../../control/config/network.c',
                     '../../control/daemon/server.c', '../../control/store/format.c',
                     '../../dataplane/error.c', '../../dataplane/bridge/lldp.c', '../../dataplane/bridge/local.c',
                     '../../dataplane/port/checksum.c', '../../dataplane/port/ecn.c', '../../dataplane/port/frame.c',
                     '../../dataplane/port/offload.c'),
               [manager_dep, store_needs, dpdk_dep, dependency('libconfig'), dependency('libevent_core')], []],
    'ctl': [files('ctl.c'), [display_dep, plan_dep], []],
    'topology': [files('topology.c') + atlas_sources, [manager_dep], []],
    'dataplane': [files('dataplane.c'), [dataplane_dep], []],
    'client': [files('client.c', 'listing.c', '../../client/lib/space/listing.c',
                     '../../client/cli/combine/format.c', '../../client/cli/combine/lines.c',
                     '../../client/mpi/defaults.c', '../../client/mpi/policy.c') + client_settings_sources,
               [cli_dep], ['-Wl,--wrap=getaddrinfo,--wrap=shared_key_read']],
    'programs': [files('programs.c', '../../programs/statsd.c'),
                 [proto_dep, dpdk_dep, declare_dependency(include_directories: trib_include)], []],
}
fuzzers = []
foreach name, parts : fuzz_programs
    fuzzers += executable('fuzz-' + name, 'main.c', parts[0], dependencies: parts[1],
                          link_args: ['-fsanitize=fuzzer', parts[2]], build_by_default: false)
endforeach
alias_target('fuzzers', fuzzers)
