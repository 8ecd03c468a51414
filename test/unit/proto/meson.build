test('reduce', executable('test_reduce', 'test_reduce.c', dependencies: [unit_dep, reduce_dep]), suite: 'unit')
