executable('replicated-kv', 'replicated_kv.c', dependencies: [libtrib_dep, threads])
