/* When a CPU passes between related tasks, the kernel swaps their events instead of stopping one
 * set and starting the other, which halves the cost of a switch. But a task that ends then takes
 * the others' progress towards their next sample with it, and a thread that starts many short ones
 * would hardly be sampled.
 *
 * So this allows swaps until a thread has seen several of its children end, and then forbids them
 * between that thread and its later children.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "perf/open.h"

typedef struct _StkSwapGuard StkSwapGuard;

StkSwapGuard *stk_swap_guard_new (void);
void stk_swap_guard_free (StkSwapGuard *self);

/* @self may be NULL. */
void stk_swap_guard_see_start (StkSwapGuard *self, pid_t tid, pid_t maker);
void stk_swap_guard_see_end (StkSwapGuard *self, pid_t tid);

/* An event that is not inherited makes a task's set unlike its children's. */
struct perf_event_attr stk_swap_guard_make_event (void);
