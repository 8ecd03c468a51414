foreach name, helpers : {'plan': [], 'pool': [], 'accept': ['rack.c'], 'faulty': ['rack.c']}
    test('manager-' + name,
         executable('test_' + name, 'test_' + name + '.c', helpers, dependencies: [unit_dep, manager_dep]),
         suite: 'unit', timeout: 120)
endforeach
