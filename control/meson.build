jansson = dependency('jansson')

common_dep = declare_dependency(
    link_with: static_library('control-common', 'common/channel.c', 'common/commands.c', 'common/options.c',
                              'common/text.c',
                              include_directories: root_include, dependencies: [jansson, threads]),
    include_directories: root_include, dependencies: [jansson, threads, proto_dep])

subdir('manager')
subdir('store')
subdir('plan')

display_dep = declare_dependency(sources: files('ctl/display.c'), dependencies: common_dep)
ctl_sources = files(
    'ctl/ask.c',
    'ctl/capture.c',
    'ctl/diagnosis.c',
    'ctl/doctor.c',
    'ctl/groups.c',
    'ctl/dot.c',
    'ctl/help.c',
    'ctl/main.c',
    'ctl/parse.c',
    'ctl/pcapng.c',
    'ctl/plan.c',
    'ctl/program.c',
    'ctl/state.c',
    'ctl/topology.c',
    'ctl/traffic.c',
)
tribctl = executable('tribctl', ctl_sources, dependencies: [display_dep, pcap_dep, plan_dep, store_dep], install: true)

config_deps = [common_dep, dataplane_dep, dependency('libconfig'), dependency('libmnl')]
config_dep = declare_dependency(
    link_with: static_library('control-config', 'config/conf.c', 'config/describe.c', 'config/draft.c',
                              'config/keys.c', 'config/machine.c', 'config/network.c', 'config/nics.c', 'config/numa.c',
                              'config/rules.c', 'config/rules_port.c', 'config/screen.c', 'config/settings.c',
                              'config/source.c', 'config/sysfs.c', 'config/values.c', dependencies: config_deps),
    dependencies: config_deps)

daemon_deps = [config_dep, store_dep, dependency('libevent_core'), dependency('libevent_extra')]
daemon_sources = files(
    'counters/collect.c',
    'counters/dpdk.c',
    'counters/prometheus.c',
    'counters/sheet.c',
    'counters/show.c',
    'counters/table.c',
    'daemon/answers.c',
    'daemon/capture.c',
    'daemon/claim.c',
    'daemon/daemon.c',
    'daemon/eal.c',
    'daemon/http.c',
    'daemon/http_routes.c',
    'daemon/keeping.c',
    'daemon/local.c',
    'daemon/loop.c',
    'daemon/notify.c',
    'daemon/programs.c',
    'daemon/reload.c',
    'daemon/server.c',
    'daemon/sflow.c',
    'daemon/show.c',
    'daemon/show_bridge.c',
    'daemon/show_traffic.c',
    'daemon/show_peers.c',
)
subdir('topology')
subdir('page')
daemon_sources += [topology_sources, page_source]
daemon_dep = declare_dependency(
    link_with: static_library('control-daemon', daemon_sources, dependencies: daemon_deps),
    dependencies: daemon_deps)

tribd = executable('tribd', 'daemon/main.c', install: true,
                   dependencies: [daemon_dep, dataplane_dep, manager_dep, proto_dep])
