rig_dep = declare_dependency(link_with: [static_library('dataplane-rig', 'rig.c', include_directories: root_include,
                                                        dependencies: [dpdk_dep, check]), dataplane_lib],
                             dependencies: [unit_dep, dpdk_dep])

foreach name, helpers : {'offload': [], 'bridge': [], 'steer': [], 'worker': ['harness.c'], 'udp': ['harness.c'],
                         'reconfigure': ['harness.c']}
    test('dataplane-' + name,
         executable('test_' + name, 'test_' + name + '.c', helpers, dependencies: rig_dep),
         suite: 'unit', timeout: 120)
endforeach

test('table-memory', executable('test-table-memory', 'test_table_memory.c', dependencies: [unit_dep, engine_dep]),
     suite: 'unit')

test('dataplane-telemetry',
     executable('test_telemetry', 'test_telemetry.c', dependencies: [rig_dep, engine_dep, pcap_dep]),
     suite: 'unit', timeout: 120)
