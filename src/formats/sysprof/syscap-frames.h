/* Writes the frames of a Sysprof capture, one at a time, with a profile's names and ids.
 *
 * Functions are named in jitmaps, which every version of Sysprof reads and which need no binaries.
 * After a failure nothing more is written, and stk_syscap_output_finish() reports it.
 */
#pragma once

#include "formats/export.h"
#include "formats/sysprof/syscap.h"

typedef struct _StkSyscapOutput StkSyscapOutput;

/* Writes the header, the processes and the definitions of counters. */
StkSyscapOutput *stk_syscap_output_new (const StkProfile *profile, const StkExport *export);
/* Frees @self. */
gboolean stk_syscap_output_finish (StkSyscapOutput *self, GError **error);
gboolean stk_syscap_output_has_failed (StkSyscapOutput *self);

void stk_syscap_output_metadata (StkSyscapOutput *self, const char *id, const char *text);
void stk_syscap_output_sample (StkSyscapOutput *self,
                               gint64 time_ns,
                               StkThreadId thread,
                               StkStackId stack);
/* A @size of 0 frees. */
void stk_syscap_output_block (StkSyscapOutput *self,
                              gint64 time_ns,
                              StkThreadId thread,
                              StkStackId stack,
                              guint64 address,
                              guint64 size);
void stk_syscap_output_mark (StkSyscapOutput *self, const StkMark *mark);
void stk_syscap_output_reading (StkSyscapOutput *self, const StkReading *reading);
void stk_syscap_output_log (StkSyscapOutput *self, const StkLog *log);
