# Program, man section, and what prints its help.
pages = [['trib', '1', trib_program]]
if get_option('switch')
    pages += [['tribd', '8', tribd], ['tribctl', '8', tribctl],
              ['trib-lab', '1', meson.project_build_root() / 'test/lab/trib-lab']]
    configure_file(input: 'tribd.service.in', output: 'tribd.service',
                   configuration: {'bindir': get_option('prefix') / get_option('bindir')},
                   install_dir: 'lib/systemd/system')
    install_subdir('../conf', install_dir: get_option('datadir') / 'doc/tributary')
endif
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/tributary', strip_directory: true)
install_data('wireshark/tributary.lua', install_dir: get_option('libdir') / 'wireshark/plugins')

foreach page : pages
    name = page[0] + '.' + page[1]
    custom_target(name, input: 'man' / name + '.in', output: name, capture: true,
                  command: [find_program('/usr/bin/python3', 'python3'), files('man/expand.py'), '@INPUT@', page[2],
                            meson.project_version()],
                  install: true, install_dir: get_option('mandir') / 'man' + page[1])
    install_data('completion.bash', rename: page[0], install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach
