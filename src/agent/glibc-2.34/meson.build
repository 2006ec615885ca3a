# See STK_LEAN_AGENT_FOLDER.
lean_agent_lib = shared_library(
  'stoker-agent',
  link_whole: agent_code,
  link_args: agent_link_args,
  link_depends: agent_link_depends,
  override_options: agent_options,
  install: true,
  install_dir: pkglibdir / 'glibc-2.34',
)
