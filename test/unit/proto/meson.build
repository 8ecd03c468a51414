test('reduce', executable('test_reduce', 'test_reduce.c', dependencies: [unit_dep, reduce_dep]), suite: 'unit')
foreach name : ['path', 'messages', 'words']
    test('proto-' + name, executable('test_' + name, 'test_' + name + '.c', dependencies: [unit_dep, proto_dep]),
         suite: 'unit', timeout: 120)
endforeach
