resources = import('gnome').compile_resources(
  'resources',
  'resources.gresource.xml',
  c_name: 'stk',
  source_dir: ['.', '../data/desktop'],
)
