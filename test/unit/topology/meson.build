test('topology-atlas', executable('test-topology-atlas', 'test_atlas.c', atlas_sources, dependencies: [unit_dep, config_dep]),
     suite: 'unit')
