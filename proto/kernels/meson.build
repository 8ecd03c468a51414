# Defines reduce_dep.
