/* A recorder may be killed at any moment, and what it wrote until then must open. So a capture is
 * only appended to, and may be a pipe. docs/internals/capture-format.md describes the format.
 */
#pragma once

#include <gio/gio.h>

#include "profile/builder.h"

typedef struct _StkCaptureWriter StkCaptureWriter;

/* Writes nothing yet. The writer never closes @stream, which may be NULL. */
StkCaptureWriter *stk_capture_writer_new (GOutputStream *stream);
void stk_capture_writer_free (StkCaptureWriter *self);

/* Writes all that @builder has gained or changed since the last call, its info included, and makes
 * it drop its events. The stream then holds a valid capture. After a failure, stop writing.
 */
gboolean stk_capture_writer_drain (StkCaptureWriter *self, StkBuilder *builder, GError **error);

/* Drains @builder and marks the capture as whole. */
gboolean stk_capture_writer_finish (StkCaptureWriter *self, StkBuilder *builder, GError **error);

guint64 stk_capture_writer_get_size (StkCaptureWriter *self);

/* From now on, what each drain has written is also given to @func, in one piece. */
typedef void (*StkCaptureBytesFunc) (gpointer data, GBytes *bytes);
void stk_capture_writer_tap (StkCaptureWriter *self, StkCaptureBytesFunc func, gpointer data);

/* Writes a whole profile as a capture. */
gboolean stk_capture_write (const StkProfile *profile,
                            GOutputStream *stream,
                            GCancellable *cancellable,
                            GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCaptureWriter, stk_capture_writer_free)
