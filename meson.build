project(
  'stoker',
  'c',
  version: '0.1.0',
  license: ['GPL-3.0-or-later', 'MIT'],
  meson_version: '>= 1.0.0',
  default_options: ['c_std=gnu11', 'cpp_std=gnu++17', 'buildtype=debugoptimized', 'warning_level=2'],
)

app_id = 'org.stoker.Stoker'
cc = meson.get_compiler('c')
fs = import('fs')
i18n = import('i18n')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
  cc.get_supported_arguments(
    '-Wdate-time',
    '-Wduplicated-cond',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wlogical-op',
    '-Wmissing-prototypes',
    '-Wold-style-definition',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    # Callbacks have fixed signatures, and tables leave unused fields at zero.
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
  ),
  language: 'c',
)

pkglibdir = get_option('libdir') / 'stoker'

config = configuration_data()
config.set_quoted('STK_APP_ID', app_id)
config.set_quoted('STK_VERSION', meson.project_version())
config.set_quoted('GETTEXT_PACKAGE', meson.project_name())
config.set_quoted('STK_BINDIR', get_option('bindir'))
config.set_quoted('STK_DATADIR', get_option('datadir'))
config.set_quoted('STK_LOCALEDIR', get_option('localedir'))
config.set_quoted('STK_PKGLIBDIR', pkglibdir)
config.set_quoted('STK_PREFIX', get_option('prefix'))
configure_file(output: 'config.h', configuration: config)

# Headers are included by folder, as "profile/profile.h".
src_inc = include_directories('.', 'src')

glib_dep = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')
gio_dep = dependency('gio-2.0', include_type: 'system')
gio_unix_dep = dependency('gio-unix-2.0', include_type: 'system')
math_dep = cc.find_library('m')
threads_dep = dependency('threads')

# Reading these headers is a third of a build. A source still includes what it uses.
gio_pch = meson.project_source_root() / 'build-aux/pch/precompiled-gio.h'
gtk_pch = meson.project_source_root() / 'build-aux/pch/precompiled-gtk.h'

if get_option('app')
  subdir('ui')
endif
subdir('src')
subdir('data')
subdir('po')
if get_option('tests')
  subdir('tests')
endif
