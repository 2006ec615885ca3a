/* A recording joins a target, event sources and a capture, any of which may fail or end first. This
 * runs one from start to end, in the order that loses least. docs/manual/recording.md describes it.
 */
#pragma once

#include "record/session/options.h"

typedef struct
{
  char *path;      /* of the capture; NULL if it went to standard output */
  guint64 size;    /* of the capture, in bytes */
  int exit_status; /* of a launched command, as a shell gives it; otherwise 0 */
  gint64 duration_ns;
  guint64 lost_samples;
  GPtrArray *notices;   /* of char *: what the capture lacks and the remedy, a line each */
  gboolean is_readable; /* the path names a plain file, not a pipe or a device */
} StkRecordResult;

/**
 * stk_record:
 * @result: (out): clear it afterwards, also after a failure
 *
 * Blocks until the recording is over. Meanwhile it intercepts the signals that end a program, so
 * call it before any other thread has started.
 *
 * If the recording can't start, the command has not run and no file has changed. If it breaks off
 * later, the command runs to its end before the error is returned.
 *
 * Returns: %FALSE with @error set. A shell would give 127 for %STK_ERROR_COMMAND_NOT_FOUND and 126
 *   for %STK_ERROR_COMMAND_NOT_EXECUTABLE.
 */
gboolean stk_record (const StkRecordOptions *options, StkRecordResult *result, GError **error);

void stk_record_result_clear (StkRecordResult *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkRecordResult, stk_record_result_clear)
