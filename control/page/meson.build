page_source = custom_target('page-assets', output: 'assets.c',
    input: files('index.html', 'icon.svg', 'page.css', 'dom.js', 'fabric.js', 'groups.js', 'links.js', 'matrix.js',
                 'page.js'),
    command: [find_program('/usr/bin/python3', 'python3'), files('embed.py'), '@OUTPUT@', '@INPUT@'])
