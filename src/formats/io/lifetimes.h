/* The processes and threads of a file that tells when they start and end, and so may reuse an id.
 *
 * Starts must be reported in time order. A thread gets its row only with its first event, which
 * keeps the idle threads of a whole system out of the profile.
 */
#pragma once

#include "base/id-map.h"
#include "stacks/resolver.h"

typedef struct
{
  StkBuilder *builder;
  StkResolver *resolver;
  StkIdMap latest_processes; /* by pid */
  GArray *processes;         /* by id */
  StkIdMap thread_numbers;   /* by process and tid */
  GArray *threads;           /* by number */
} StkLifetimes;

void stk_lifetimes_init (StkLifetimes *self, StkBuilder *builder, StkResolver *resolver);
void stk_lifetimes_clear (StkLifetimes *self);

/* These start a lifetime if there is none. */
StkProcessId stk_lifetimes_get_process (StkLifetimes *self, gint32 pid, gint64 time_ns);
StkThreadId stk_lifetimes_get_thread (StkLifetimes *self, StkProcessId process, gint32 tid);

/* The child takes its parent's names, and with @shares_code its mappings. */
StkProcessId stk_lifetimes_fork (
    StkLifetimes *self, StkProcessId parent, gint32 pid, gint64 time_ns, gboolean shares_code);
/* The thread takes the name of the one that made it. */
void stk_lifetimes_start_thread (StkLifetimes *self,
                                 StkProcessId process,
                                 gint32 tid,
                                 StkProcessId parent,
                                 gint32 parent_tid,
                                 gint64 time_ns);
void
stk_lifetimes_name_thread (StkLifetimes *self, StkProcessId process, gint32 tid, StkStringId name);
/* The process ends with the last of its threads that are known. */
void
stk_lifetimes_end_thread (StkLifetimes *self, StkProcessId process, gint32 tid, gint64 time_ns);
