foreach name, helpers : {'plan': [], 'pool': [], 'diagnosis': [], 'accept': ['rack.c'], 'faulty': ['rack.c'], 'usage': ['rack.c']}
    test('manager-' + name,
         executable('test_' + name, 'test_' + name + '.c', helpers, dependencies: [unit_dep, manager_dep]),
         suite: 'unit', timeout: 120)
endforeach
test('manager-shortage',
     executable('test_shortage', 'test_shortage.c', 'rack.c', dependencies: [unit_dep, manager_dep],
                link_args: '-Wl,--wrap=calloc'), suite: 'unit', timeout: 120)
test('combine', executable('test_combine', 'test_combine.c', dependencies: [unit_dep, engine_dep]), suite: 'unit')
test('doctor', executable('test_doctor', 'test_doctor.c', meson.project_source_root() / 'control/ctl/diagnosis.c',
                          dependencies: [unit_dep, common_dep]), suite: 'unit')
