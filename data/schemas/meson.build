schema = files(app_id + '.gschema.xml')

install_data(schema, install_dir: get_option('datadir') / 'glib-2.0' / 'schemas')

# The window reads this copy, so that it runs from the build tree and from any prefix.
compiled_schema = custom_target(
  'compiled-schema',
  input: schema,
  output: 'gschemas.compiled',
  command: [
    find_program('glib-compile-schemas'),
    '--strict',
    '--targetdir',
    meson.current_build_dir(),
    meson.current_source_dir(),
  ],
  build_by_default: true,
  install: true,
  install_dir: get_option('datadir') / 'stoker',
)
