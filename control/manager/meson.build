manager_needs = [common_dep, dependency('libsodium'), dependency('libxxhash')]
manager_sources = files(
    'manager.c', 'tenants.c', 'usage.c',
    'connection/accept.c', 'connection/access.c', 'connection/connection.c', 'connection/fabric.c',
    'connection/gauge.c', 'connection/peers.c', 'connection/rollcall.c',
    'group/archive.c', 'group/claim.c', 'group/formation.c', 'group/group.c', 'group/kind_collective.c',
    'group/kind_combine.c', 'group/lag.c', 'group/operators.c', 'group/plan.c', 'group/root.c', 'group/seal.c',
    'pool/pool.c', 'pool/share.c',
    'program/change.c', 'program/holds.c', 'program/programs.c', 'program/settings.c', 'program/start.c',
    'show/figures.c', 'show/groups.c', 'show/programs.c', 'show/show.c', 'show/spaces.c', 'show/totals.c',
    'space/hosting.c', 'space/visit.c',
)
manager_lib = static_library('manager', manager_sources, dependencies: [engine_dep, manager_needs])
manager_dep = declare_dependency(link_with: manager_lib, dependencies: [engine_dep, manager_needs])
