/* What a file format provides, and the table of all formats. A new format is one file that defines
 * a StkFormat and one line in format.c. To open or write a file, see load.h and export.h.
 */
#pragma once

#include "formats/io/input.h"
#include "profile/builder.h"

/* The first bytes of a file, unwrapped: at least 64 KiB, unless the file is shorter. */
typedef struct
{
  const guint8 *bytes;
  gsize size;
  gboolean is_whole;
} StkHead;

typedef struct
{
  const char *const *symbol_folders; /* binaries and debug files to name frames from, or NULL */
  const char *sysroot;               /* a copy of the recording machine's file system, or NULL */
  StkProgressFunc progress;          /* called on the loading thread */
  gpointer progress_data;
} StkLoadOptions;

/* How the frames that a reader leaves unnamed get their names. */
typedef enum
{
  STK_NAMING_ON_REQUEST, /* only if the options give symbol folders or a sysroot */
  STK_NAMING_OFFSETS,    /* always; the frames hold file offsets */
  STK_NAMING_RELATIVE,   /* always; they hold addresses less that of the module's first segment */
  STK_NAMING_DONE,       /* the reader has seen to it */
} StkNaming;

/* One reading of a file. */
typedef struct
{
  StkInput *input; /* at offset 0 */
  StkBuilder *builder;
  const StkLoadOptions *options; /* never NULL */
  GCancellable *cancellable;
  StkNaming naming; /* for the reader to set */
} StkImport;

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

/* Marks the profile as truncated, with a notice that says where the file stops making sense. */
void stk_import_mark_truncated (StkImport *self, guint64 offset);
/* Counts the line just read as one that made no sense. The first one gets a notice. */
void stk_import_skip_line (StkImport *self);
