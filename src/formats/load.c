#include "config.h"

#include "formats/load.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <glib/gi18n.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/mapping-guard.h"
#include "base/text.h"
#include "formats/io/load-limits.h"
#include "formats/io/naming.h"
#include "formats/recognise.h"

static gboolean
needs_naming (const StkImport *import)
{
  const StkLoadOptions *options = import->options;

  if (import->naming == STK_NAMING_ON_REQUEST)
    return options->debuginfod || options->sysroot != NULL
           || (options->symbol_folders != NULL && options->symbol_folders[0] != NULL);
  return import->naming != STK_NAMING_DONE;
}

static gboolean
read_any_format (StkImport *import, GError **error)
{
  g_autoptr (GError) format_error = NULL;
  const StkFormat *format = stk_recognise (import->input, &format_error);

  if (format != NULL)
    {
      stk_builder_set_format (import->builder, format->name);
      format->read (import, &format_error);
    }

  /* What the input has to say is the cause of whatever a parser made of it. */
  if (!stk_input_check (import->input, error))
    return FALSE;
  if (format_error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&format_error));
      return FALSE;
    }
  if (!g_str_equal (format->name, "stoker"))
    stk_import_demangle (import);
  if (stk_input_is_truncated (import->input))
    stk_import_mark_truncated (import, stk_input_get_offset (import->input));
  return stk_import_check_limits (import, error);
}

static StkProfile *
load_stream (GInputStream *stream,
             const char *path,
             guint64 size,
             const StkLoadOptions *options,
             GCancellable *cancellable,
             GError **error)
{
  static const StkLoadOptions no_options;
  g_autoptr (StkInput) input = stk_input_new (stream, size, cancellable);
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkImport import = { input, builder, options != NULL ? options : &no_options, cancellable };

  stk_input_set_progress (input, import.options->progress, import.options->progress_data);
  stk_input_unwrap (input);
  if (!read_any_format (&import, error))
    return NULL;
  if (needs_naming (&import))
    stk_import_name_frames (&import);
  if (!stk_input_check (input, error))
    return NULL;
  return stk_builder_snapshot (builder);
}

static void
name_file_in_error (GError **error, const char *name)
{
  g_autofree char *clean = stk_text_clean (name, -1);

  g_prefix_error (error, _ ("Cannot open %s: "), clean);
}

static StkProfile *
load_descriptor (int fd,
                 const char *path,
                 const StkLoadOptions *options,
                 GCancellable *cancellable,
                 GError **error)
{
  g_autoptr (GInputStream) stream = g_unix_input_stream_new (fd, path != NULL);
  g_autoptr (StkProfile) profile = NULL;
  guint n_faults = stk_guard_mappings ();
  struct stat status = { 0 }, later;
  gboolean is_whole_file =
      fstat (fd, &status) == 0 && S_ISREG (status.st_mode) && lseek (fd, 0, SEEK_CUR) == 0;

  if (S_ISDIR (status.st_mode))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_IS_DIRECTORY,
                           _ ("It is a folder; choose a profile in it"));
      return NULL;
    }

  profile =
      load_stream (stream, path, is_whole_file ? status.st_size : 0, options, cancellable, error);
  if (!is_whole_file
      || (fstat (fd, &later) == 0 && later.st_size >= status.st_size
          && stk_guard_mappings () == n_faults))
    return g_steal_pointer (&profile);

  g_clear_error (error);
  g_set_error_literal (error, STK_ERROR, STK_ERROR_FAILED,
                       _ ("It shrank while it was being read; open it again once it is written"));
  return NULL;
}

StkProfile *
stk_load_path (const char *path,
               const StkLoadOptions *options,
               GCancellable *cancellable,
               GError **error)
{
  gboolean is_standard_input = g_strcmp0 (path, "-") == 0;
  StkProfile *profile = NULL;
  int fd;

  g_return_val_if_fail (path != NULL, NULL);

  /* Opening a FIFO would wait for its writer beyond any cancelling; polling it doesn't. */
  fd = is_standard_input ? STDIN_FILENO : open (path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (fd < 0)
    {
      int code = errno;

      g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (code), g_strerror (code));
    }
  else
    profile = load_descriptor (fd, is_standard_input ? NULL : path, options, cancellable, error);

  if (profile == NULL)
    name_file_in_error (error, is_standard_input ? _ ("standard input") : path);
  return profile;
}

StkProfile *
stk_load_file (GFile *file,
               const StkLoadOptions *options,
               GCancellable *cancellable,
               GError **error)
{
  g_autoptr (GFileInputStream) stream = NULL;
  g_autofree char *name = NULL;
  StkProfile *profile = NULL;

  g_return_val_if_fail (G_IS_FILE (file), NULL);

  if (g_file_is_native (file))
    return stk_load_path (g_file_peek_path (file), options, cancellable, error);

  name = g_file_get_parse_name (file);
  stream = g_file_read (file, cancellable, error);
  if (stream != NULL)
    profile = load_stream (G_INPUT_STREAM (stream), NULL, 0, options, cancellable, error);
  if (profile == NULL)
    name_file_in_error (error, name);
  return profile;
}

StkProfile *
stk_load_bytes (GBytes *bytes,
                const StkLoadOptions *options,
                GCancellable *cancellable,
                GError **error)
{
  g_autoptr (GInputStream) stream = g_memory_input_stream_new_from_bytes (bytes);

  return load_stream (stream, NULL, g_bytes_get_size (bytes), options, cancellable, error);
}
