programs += executable(
  'cordon-git-launcher',
  'launcher.c',
  include_directories: top,
  kwargs: static_program,
)

# Linked with no C library, so that it asks for no version of one: git brings its own. An older
# glibc has dlsym() in libdl, a name that musl and newer ones accept too.
programs += shared_module(
  'cordon-git-shim',
  files('calls.c', 'finish.c', 'move.c', 'scanner.c', 'undo.c'),
  name_prefix: '',
  include_directories: top,
  gnu_symbol_visibility: 'hidden',
  c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS', '-U_TIME_BITS'],
  link_args: ['-nostdlib', '-Wl,--push-state,--no-as-needed,-l:libdl.so.2,--pop-state', '-lgcc'],
  override_options: ['b_sanitize=none'],
  install: true,
  install_dir: libexec_dir,
)
