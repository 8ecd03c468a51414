test('topology-atlas', executable('test-topology-atlas', 'test_atlas.c', files('../../../control/topology/atlas.c', '../../../control/topology/describe.c', '../../../control/topology/problems.c', '../../../control/topology/report.c'),
     dependencies: [unit_dep, config_dep]),
     suite: 'unit')
