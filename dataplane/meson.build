subdir('engine')

# pkg-config lists no drivers. These two are called directly; the EAL loads the others as plugins.
dpdk_dep = declare_dependency(dependencies: [dependency('libdpdk', version: '>= 22.11', include_type: 'system'),
                                             cc.find_library('rte_bus_vdev'), cc.find_library('rte_net_ring')])

pcap_dep = dependency('libpcap', include_type: 'system')

# Without an engine, so that tests can put their own host behind it.
dataplane_lib = static_library('dataplane',
    'caches.c', 'error.c', 'forward.c', 'idle.c', 'input.c', 'intake.c', 'intercept.c', 'worker.c',
    'admin/addresses.c', 'admin/check.c', 'admin/dataplane.c', 'admin/loops.c', 'admin/programs.c',
    'admin/reconfigure.c', 'admin/service.c', 'admin/slots.c', 'admin/status.c', 'admin/watch.c',
    'bridge/bridge.c', 'bridge/fdb.c', 'bridge/lldp.c', 'bridge/local.c',
    'mirror/copy.c', 'mirror/mirror.c', 'telemetry/drop_log.c', 'telemetry/matrix.c',
    'port/af_packet.c', 'port/af_xdp.c', 'port/bank.c', 'port/checksum.c', 'port/ecn.c', 'port/ethdev.c',
    'port/ethdev_send.c', 'port/frame.c', 'port/interface.c', 'port/linux.c', 'port/memif.c', 'port/numa.c',
    'port/offload.c', 'port/packet.c', 'port/pcap.c', 'port/pci.c', 'port/port.c', 'port/ring.c', 'port/share.c',
    'port/sockets.c', 'port/steer.c', 'port/tap.c', 'port/udp.c',
    dependencies: [dpdk_dep, pcap_dep, proto_dep])
dataplane_dep = declare_dependency(link_with: dataplane_lib, include_directories: root_include,
                                   dependencies: [dpdk_dep, engine_dep])
