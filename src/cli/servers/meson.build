cli_sources += files(
  'endpoint.c',
  'follower.c',
  'http.c',
  'keeper.c',
  'pusher.c',
  'save-socket.c',
  'save.c',
  'sender.c',
  'servers.c',
  'stretch.c',
)
# Only its header: http.c loads the library.
cli_deps += dependency('libcurl', include_type: 'system').partial_dependency(compile_args: true)
