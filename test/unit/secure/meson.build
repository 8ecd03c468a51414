foreach name, helpers : has_encryption ? {'cipher': [], 'proof': [], 'forgery': ['../manager/rack.c']} : {'proof': []}
    test('secure-' + name,
         executable('test_' + name, 'test_' + name + '.c', helpers, dependencies: [unit_dep, manager_dep]),
         suite: 'unit', timeout: 120)
endforeach

# What a build without encryption does, without a second build: this file's symbols win over the library's.
test('secure-absent', executable('test_absent', 'test_absent.c', '../../../proto/secure/gcm_absent.c',
                                 dependencies: [unit_dep, config_dep]), suite: 'unit')
