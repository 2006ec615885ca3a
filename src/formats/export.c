#include "config.h"

#include "formats/export.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <gio/gunixoutputstream.h>
#include <glib/gi18n.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/metrics/metric.h"
#include "base/error.h"
#include "base/sudo.h"
#include "base/text.h"
#include "formats/io/str.h"
#include "formats/recognise.h"

#define BUFFER_SIZE (64 << 10)

gboolean
stk_export_to_stream (const StkFormat *format, const StkExport *export, GError **error)
{
  g_autoptr (GOutputStream) stream =
      g_buffered_output_stream_new_sized (export->stream, BUFFER_SIZE);
  StkExport buffered = *export;

  g_return_val_if_fail (format->write != NULL, FALSE);

  g_filter_output_stream_set_close_base_stream (G_FILTER_OUTPUT_STREAM (stream), FALSE);
  buffered.stream = stream;
  return stk_metric_find (export->profile, export->selection->metric, error) != NULL
         && format->write (&buffered, error)
         && g_output_stream_flush (stream, export->cancellable, error);
}

static gboolean
fail_with_errno (GError **error)
{
  int code = errno;

  g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (code), g_strerror (code));
  return FALSE;
}

static gboolean
write_to_descriptor (const StkFormat *format, const StkExport *export, int fd, GError **error)
{
  g_autoptr (GOutputStream) stream = g_unix_output_stream_new (fd, FALSE);
  StkExport redirected = *export;

  redirected.stream = stream;
  return stk_export_to_stream (format, &redirected, error);
}

/* The open descriptor that @path stands for, or -1. What it leads to must not be replaced. */
static int
find_descriptor (const char *path)
{
  guint64 fd;

  if (g_str_equal (path, "-") || g_str_equal (path, "/dev/stdout"))
    return STDOUT_FILENO;
  if (g_str_equal (path, "/dev/stderr"))
    return STDERR_FILENO;
  if ((g_str_has_prefix (path, "/dev/fd/") || g_str_has_prefix (path, "/proc/self/fd/"))
      && stk_str_parse_integer (stk_str_of (strrchr (path, '/') + 1), 10, &fd) && fd <= G_MAXINT)
    return (int) fd;
  return -1;
}

static gboolean
is_an_input (const struct stat *output, const char *const *input_paths)
{
  for (; input_paths != NULL && *input_paths != NULL; input_paths++)
    {
      struct stat input;

      if ((g_str_equal (*input_paths, "-") ? fstat (STDIN_FILENO, &input)
                                           : stat (*input_paths, &input))
              == 0
          && input.st_dev == output->st_dev && input.st_ino == output->st_ino)
        return TRUE;
    }
  return FALSE;
}

static gboolean
write_to_device (const StkFormat *format, const StkExport *export, const char *path, GError **error)
{
  int fd = open (path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
  gboolean is_written;

  if (fd < 0)
    return fail_with_errno (error);
  is_written = write_to_descriptor (format, export, fd, error);
  close (fd);
  return is_written;
}

static gboolean
write_and_rename (
    const StkFormat *format, const StkExport *export, const char *path, mode_t mode, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *temporary = g_build_filename (folder, ".stoker-XXXXXX", NULL);
  int fd = g_mkstemp_full (temporary, O_WRONLY | O_CLOEXEC,
                           format->flags & STK_FORMAT_PRIVATE ? 0600 : (int) mode);
  gboolean is_written;

  if (fd < 0)
    return fail_with_errno (error);
  stk_sudo_give_to_caller (fd);
  is_written = write_to_descriptor (format, export, fd, error)
               && (fdatasync (fd) == 0 || errno == EINVAL || fail_with_errno (error));
  if (close (fd) != 0 && is_written)
    is_written = fail_with_errno (error);
  if (is_written && rename (temporary, path) != 0)
    is_written = fail_with_errno (error);
  if (!is_written)
    unlink (temporary);
  return is_written;
}

/* Whether it is a capture or an export, and so no file of the user's or another profiler's. */
static gboolean
is_replaceable (const char *path)
{
  static const char svg_mark[] = "</style>\n<rect id=\"paper\"";
  int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  g_autoptr (GInputStream) stream = fd >= 0 ? g_unix_input_stream_new (fd, TRUE) : NULL;
  g_autoptr (StkInput) input = stream != NULL ? stk_input_new (stream, 0, NULL) : NULL;
  const StkFormat *format;
  const guint8 *head;
  gsize size;

  if (input == NULL)
    return FALSE;

  stk_input_unwrap (input);
  format = stk_recognise (input, NULL);
  head = stk_input_peek (input, BUFFER_SIZE, &size);
  if (format == NULL)
    return size > 0 && memmem (head, size, svg_mark, strlen (svg_mark)) != NULL;

  /* Any list with a number on each line reads as folded stacks. */
  return format->write != NULL
         && (format != stk_format_find ("folded") || memchr (head, ';', size) != NULL
             || stk_format_find_writer_for_path (path) == format);
}

static gboolean
write_to_path (const StkFormat *format,
               const StkExport *export,
               const char *path,
               const char *const *input_paths,
               GError **error)
{
  int fd = find_descriptor (path);
  g_autofree char *target = NULL;
  struct stat status;

  if ((fd >= 0 ? fstat (fd, &status) : stat (path, &status)) != 0)
    return errno == ENOENT ? write_and_rename (format, export, path, 0666, error)
                           : fail_with_errno (error);

  if (S_ISREG (status.st_mode) && is_an_input (&status, input_paths))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_EXISTS,
                           _ ("It is the file being read; choose another name"));
      return FALSE;
    }
  if (fd >= 0)
    return write_to_descriptor (format, export, fd, error);
  if (S_ISBLK (status.st_mode)
      || (S_ISREG (status.st_mode) && status.st_size > 0 && !is_replaceable (path)))
    {
      g_set_error_literal (
          error, G_IO_ERROR, G_IO_ERROR_EXISTS,
          _ ("It is neither a capture nor an export; remove it, or choose another name"));
      return FALSE;
    }
  if (!S_ISREG (status.st_mode))
    return write_to_device (format, export, path, error);

  /* A link stays a link, and a file that its owner has protected stays as it is. */
  target = realpath (path, NULL);
  if (target == NULL || access (target, W_OK) != 0)
    return fail_with_errno (error);
  return write_and_rename (format, export, target, status.st_mode & 0666, error);
}

gboolean
stk_export_to_path (const StkFormat *format,
                    const StkExport *export,
                    const char *path,
                    const char *const *input_paths,
                    GError **error)
{
  g_autofree char *name = NULL;

  g_return_val_if_fail (format->write != NULL && path != NULL, FALSE);

  if (write_to_path (format, export, path, input_paths, error))
    return TRUE;
  name = stk_text_clean (g_str_equal (path, "-") ? _ ("standard output") : path, -1);
  if (error != NULL && (*error)->domain != STK_ERROR)
    g_prefix_error (error, _ ("Cannot write %s: "), name);
  return FALSE;
}
