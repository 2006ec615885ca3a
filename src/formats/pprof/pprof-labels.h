/* Makes a thread of each set of labels that pprof's samples have, so that it can be selected. */
#pragma once

#include "profile/builder.h"

typedef struct _StkPprofLabels StkPprofLabels;

StkPprofLabels *stk_pprof_labels_new (StkBuilder *builder);
void stk_pprof_labels_free (StkPprofLabels *self);

/* A label has either text or a number. */
void stk_pprof_labels_add (StkPprofLabels *self, const char *key, const char *text, gint64 number);
/* Returns the thread for the labels added since the last call, or 0 if there were none. */
StkThreadId stk_pprof_labels_take_thread (StkPprofLabels *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkPprofLabels, stk_pprof_labels_free)
