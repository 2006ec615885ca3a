/* Each timer counts against the user's limit of pending signals, which the program needs too. These
 * use them sparingly. */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

uint64_t stk_timer_read_clock_ns (clockid_t clock);

/* Timers on a clock of the calling thread, that signal this thread. None has the id 0. */
int stk_timer_create (clockid_t clock, int signal);
/* A @first_ns of 0 stops it. */
void stk_timer_set (int timer, uint64_t first_ns, uint64_t interval_ns);
void stk_timer_delete (int timer);
/* Deletes those of all threads, and refuses new ones. */
void stk_timers_stop_all (void);
void stk_timers_fork_child (void);

#pragma GCC visibility pop
