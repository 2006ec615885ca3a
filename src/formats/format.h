/* Stoker opens and writes many formats, and nothing else should have to know them. So each defines
 * a StkFormat named stk_format_NAME in its own files, and has one line in the table in meson.build.
 * To open or write a file, see load.h and export.h.
 */
#pragma once

#include "formats/io/import.h"

typedef struct _StkExport StkExport;

typedef enum
{
  STK_FORMAT_PRIVATE = 1 << 0, /* it is a capture, so files are made for their owner alone */
  STK_FORMAT_BINARY = 1 << 1,  /* not for a terminal */
} StkFormatFlags;

typedef struct
{
  const char *name;      /* for scripts: "perf-data" */
  const char *title;     /* for people; pass it to gettext */
  const char *extension; /* of files that are written: ".pb.gz" */
  StkFormatFlags flags;

  /* A format that is read has one of these two. JSON is told by any of the paths of keys that only
   * it has, such as "threads[].funcTable".
   */
  gboolean (*recognise) (const StkHead *head);
  const char *const *json_paths;

  /* Need not look at the input's failure or cancellation: both look like its end, and the loader
   * reports them, whatever this returns. Messages leave out the file's name.
   */
  gboolean (*read) (StkImport *import, GError **error);
  gboolean (*write) (const StkExport *export, GError **error);
} StkFormat;

/* Returns the formats in the order in which they are tried, and NULL after the last. */
const StkFormat *stk_format_get (guint index);
const StkFormat *stk_format_find (const char *name);
/* Fails with a message that lists the formats that can be written. */
const StkFormat *stk_format_find_writer (const char *name, GError **error);
/* The format written to files whose names end as @path does, or NULL. */
const StkFormat *stk_format_find_writer_for_path (const char *path);
