foreach name, dep : {'text': common_dep, 'display': display_dep, 'conf': config_dep, 'machine': config_dep,
                     'reference': config_dep, 'server': daemon_dep}
    test('control-' + name,
         executable('test-control-' + name, 'test_' + name + '.c', dependencies: [unit_dep, dep]),
         workdir: meson.project_source_root(), suite: 'unit')
endforeach
