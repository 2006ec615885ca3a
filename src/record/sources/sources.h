/* The event sources of one recording, driven together. */
#pragma once

#include <poll.h>

#include "record/sources/source.h"

#define STK_MAX_SOURCES 16

extern const StkSourceClass stk_budget_source_class;
extern const StkSourceClass stk_counter_source_class;
extern const StkSourceClass stk_resident_source_class;
extern const StkSourceClass stk_output_source_class;
extern const StkSourceClass stk_perf_source_class;
extern const StkSourceClass stk_proc_source_class;
extern const StkSourceClass stk_process_clock_source_class;
extern const StkSourceClass stk_script_poller_class;
extern const StkSourceClass stk_thread_namer_class;
extern const StkSourceClass stk_sysprof_source_class;
extern const StkSourceClass stk_usable_cpus_source_class;

/* Zero bytes are an empty set. */
typedef struct
{
  StkSession *session;
  StkSource *sources[STK_MAX_SOURCES];
  gint64 due_ns[STK_MAX_SOURCES];
  gboolean is_behind[STK_MAX_SOURCES]; /* at every drain since the last flush */
  guint n_sources;
} StkSources;

gboolean stk_sources_create (StkSources *self, StkSession *session, GError **error);
void stk_sources_clear (StkSources *self);

void stk_sources_prepare (StkSources *self, StkLaunch *launch);
gboolean stk_sources_start (StkSources *self, pid_t pid, GError **error);

/* Fills in an entry of @files for each source, and returns when the first of them is due. */
gint64 stk_sources_get_wakeups (StkSources *self, struct pollfd *files);
/* Drains those that are due, or ready according to @files. */
void stk_sources_drain (StkSources *self, const struct pollfd *files);

/* Returns whether every source has run out of events at some time since the last flush. */
gboolean stk_sources_flush (StkSources *self);
/* Returns the recording's end: the time up to which the threads were followed. */
gint64 stk_sources_finish (StkSources *self);
