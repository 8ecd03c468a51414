test('settings', executable('test_settings', 'test_settings.c', client_settings_sources,
     include_directories: trib_include, dependencies: [unit_dep, reduce_dep]), suite: 'unit')
