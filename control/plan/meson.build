# `tribctl plan`. Scotch leaves its error handler to a second library.
plan_deps = [common_dep, cc.find_library('scotch', has_headers: 'scotch/scotch.h'), cc.find_library('scotcherr'),
             cc.find_library('csv', has_headers: 'csv.h'), cc.find_library('m', required: false)]
plan_dep = declare_dependency(
    link_with: static_library('control-plan', 'base.c', 'fabric.c', 'figure.c', 'hosts.c', 'job.c', 'mapping.c',
                              'matrix.c', 'partition.c', 'refine.c', 'sheet.c', dependencies: plan_deps),
    dependencies: plan_deps)
