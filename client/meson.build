trib_include = include_directories('include')
subdir('lib')
subdir('jvm/native')
subdir('cli')
