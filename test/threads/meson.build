executable('test-churn', 'churn.c', dependencies: [libtrib_dep, threads])
