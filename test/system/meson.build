executable('test-rank', 'rank.c', dependencies: libtrib_dep)
