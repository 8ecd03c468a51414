manager_needs = [dependency('jansson'), dependency('libsodium'), dependency('libxxhash')]
manager_sources = files('accept.c', 'access.c', 'claim.c', 'connection.c', 'fabric.c', 'formation.c', 'group.c', 'hosting.c',
                        'hosting_show.c', 'visit.c', 'kind_collective.c', 'kind_combine.c', 'manager.c',
                        'plan.c', 'pool.c', 'root.c', 'seal.c', 'share.c', 'show.c', 'tenants.c', 'usage.c',
                        'figures.c', 'gauge.c', 'archive.c', 'lag.c', 'peers.c', 'rollcall.c', 'show_groups.c', 'totals.c',
                        'operators.c', 'program_settings.c', 'program_show.c', 'program_start.c', 'programs.c')
manager_lib = static_library('manager', manager_sources, dependencies: [engine_dep, manager_needs])
manager_dep = declare_dependency(link_with: manager_lib, dependencies: [engine_dep, manager_needs])
