"""trib-lab: a private fabric of network namespaces with Tributary switches in it."""
