/* A capture may be a pipe, still growing, or cut short by a crash. So it is read from bytes as they
 * come. docs/internals/capture-format.md describes the format.
 */
#pragma once

#include "profile/builder.h"

typedef struct _StkCaptureReader StkCaptureReader;

gboolean stk_capture_recognise (const guint8 *head, gsize size);

/* @builder must be new and outlive the reader. Add nothing to it until the reading is finished;
 * events may be edited and removed. */
StkCaptureReader *stk_capture_reader_new (StkBuilder *builder);
void stk_capture_reader_free (StkCaptureReader *self);

/* A few bytes can stand for many rows. @func hears of each record's size in memory, and ends the
 * reading by failing.
 */
typedef gboolean (*StkCaptureRecordFunc) (gpointer data, gsize n_made, GError **error);
void stk_capture_reader_set_record_func (StkCaptureReader *self,
                                         StkCaptureRecordFunc func,
                                         gpointer data);

/* @func is called after each chunk, with the number of bytes taken so far. It may remove events. */
typedef void (*StkCaptureChunkFunc) (gpointer data, guint64 offset);
void
stk_capture_reader_set_chunk_func (StkCaptureReader *self, StkCaptureChunkFunc func, gpointer data);

/* Lets the capture be read on two threads, from @offset on. The builder is then not to be touched
 * until the reader has finished or is freed, except by the chunk function, which may run on the
 * other thread.
 */
void stk_capture_reader_allow_thread (StkCaptureReader *self, guint64 offset);

/* Takes the next bytes, in pieces of any size. Between calls the builder is ready for a snapshot.
 *
 * Fails if this is no capture, a newer version or damaged from its start. Later damage is no
 * error: what came before it is kept, marked as truncated, with a notice that says where.
 */
gboolean
stk_capture_reader_feed (StkCaptureReader *self, const guint8 *bytes, gsize size, GError **error);

/* Call at the end of the input. Marks the profile as truncated if the capture's end is missing,
 * and fails if not even its first chunk came.
 */
gboolean stk_capture_reader_finish (StkCaptureReader *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCaptureReader, stk_capture_reader_free)
