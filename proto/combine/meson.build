proto_combine_sources = files('combiner.c', 'duct.c', 'receive.c', 'recipe.c', 'send.c')
xxhash_header = dependency('libxxhash').partial_dependency(compile_args: true)
