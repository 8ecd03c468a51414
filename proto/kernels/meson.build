# Name, bytes in a vector, compiler flags. reduce.c asks the CPU for the same features.
kernel_isas = [['portable', 16, []]]
if host_machine.cpu_family() == 'x86_64'
    kernel_isas += [
        ['sse', 16, ['-msse4.2']],
        ['avx2', 32, ['-mavx2', '-mf16c']],
        ['avx512', 64, ['-mavx512bw', '-mavx512dq', '-mf16c']],
    ]
endif

# Full debug information on so much inlining would only slow the build.
kernel_objects = []
foreach isa : kernel_isas
    kernel_objects += static_library('kernels-' + isa[0], 'kernels.c',
        c_args: ['-DKERNEL_TABLE=kernels_' + isa[0], '-DVECTOR_BYTES=@0@'.format(isa[1])] + isa[2] + ['-g1'],
        include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden',
    ).extract_all_objects(recursive: false)
endforeach

reduce_lib = static_library('reduce', 'reduce.c', 'pairs.c', objects: kernel_objects,
    include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden')
reduce_dep = declare_dependency(link_with: reduce_lib, include_directories: root_include,
    dependencies: host_machine.cpu_family() == 'x86_64' ? [] : cc.find_library('m'))
