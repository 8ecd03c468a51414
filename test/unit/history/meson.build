test('history', executable('test_history', 'test_history.c', dependencies: [unit_dep, history_dep]), suite: 'unit')
