/* Writes a selection of a profile in any format that has a writer. */
#pragma once

#include "analysis/query/selection.h"
#include "formats/format.h"

struct _StkExport
{
  const StkProfile *profile;
  const StkSelection *selection;
  /* The user named the selection's metric, so a format that could hold others leaves them out. */
  gboolean only_metric;
  const char *title; /* such as the input's name, or NULL */
  GOutputStream *stream;
  GCancellable *cancellable;
  gboolean full_command_lines; /* see redact.h */
};

/* Writes to the export's stream and flushes it, but doesn't close it. */
gboolean stk_export_to_stream (const StkFormat *format, const StkExport *export, GError **error);

/* Writes to @path in place of the export's stream; "-" is standard output. A file is replaced only
 * once the new one is whole, only if it is empty, a capture or an export, and never
 * if it is one of @input_paths, a list that may be NULL.
 */
gboolean stk_export_to_path (const StkFormat *format,
                             const StkExport *export,
                             const char *path,
                             const char *const *input_paths,
                             GError **error);
