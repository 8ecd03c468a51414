program_folder = get_option('libdir') / 'tributary' / 'programs'

program_image_lib = static_library('program-image', 'image.c', 'load.c', 'search.c',
    c_args: '-DTRIB_PROGRAM_FOLDER="@0@"'.format(get_option('prefix') / program_folder),
    dependencies: [xxhash_header, reduce_dep, cc.find_library('dl', required: false)],
    include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden')
