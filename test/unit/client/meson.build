test('settings', executable('test_settings', 'test_settings.c', client_settings_sources,
     include_directories: trib_include, dependencies: [unit_dep, proto_dep]), suite: 'unit')
foreach name : ['numbers', 'measure', 'findings']
    test(name, executable('test_' + name, 'test_' + name + '.c', '../../../client/lib/names.c',
         dependencies: [unit_dep, cli_dep, reduce_dep, threads]), suite: 'unit')
endforeach
