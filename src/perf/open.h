/* libc has no wrapper for perf_event_open, and only a trial shows what a kernel and its sandbox
 * allow. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <sys/types.h>

/* The parts of an event that all have in common: the clock, and tid and time in every record. */
struct perf_event_attr stk_perf_attr_new (guint32 type, guint64 config);

/* @pid is 0 for this thread and -1 for all. Returns a descriptor, or -1 with errno set. */
int stk_perf_open (const struct perf_event_attr *attr, pid_t pid, int cpu);

/* Returns 0 if such an event can be opened on @pid, else errno. */
int stk_perf_try (const struct perf_event_attr *attr, pid_t pid);
