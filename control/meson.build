subdir('manager')
