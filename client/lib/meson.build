client_settings_sources = files('error.c', 'launcher.c', 'names.c', 'settings.c', 'settings_source.c', 'text.c')
