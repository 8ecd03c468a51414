subdir('engine')
