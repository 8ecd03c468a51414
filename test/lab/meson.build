# The system's interpreter, if there is one: a version manager's shim is slow and may be private to its user.
python = find_program('/usr/bin/python3', 'python3')
lab_home = get_option('prefix') / get_option('datadir') / 'tributary'

configure_file(input: 'trib-lab.in', output: 'trib-lab',
               configuration: {'python': python.full_path(),
                               'package_parent': meson.current_source_dir(),
                               'library_dir': meson.project_build_root() / 'client/mpi',
                               'launcher_dir': meson.current_build_dir()})

installed_launcher = configure_file(input: 'trib-lab.in', output: 'trib-lab.installed',
                                    configuration: {'python': python.full_path(),
                                                    'package_parent': lab_home,
                                                    'library_dir': get_option('prefix') / get_option('libdir'),
                                                    'launcher_dir': get_option('prefix') / get_option('bindir')})
install_data(installed_launcher, rename: 'trib-lab', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
install_subdir('triblab', install_dir: lab_home, exclude_directories: '__pycache__')

meson.add_postconf_script(python, files('link_programs.py'))
