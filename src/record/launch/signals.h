/* A recorder must outlive the signals that are meant for its command, and needs many descriptors,
 * yet the command must inherit the state that it would have had. So this blocks those signals, to
 * be read from a descriptor, raises the limit on open files, and remembers how both were.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <sys/resource.h>

typedef struct
{
  int fd;
  sigset_t mask;
  struct sigaction on_child;
  struct rlimit open_files;
} StkSignals;

gboolean stk_signals_intercept (StkSignals *self, GError **error);
void stk_signals_release (StkSignals *self);

/* Safe between fork and exec. */
void stk_signals_restore (const StkSignals *self);

typedef struct
{
  int number;                /* 0 for none */
  pid_t sender;              /* 0 unless a process sent it */
  gboolean is_from_terminal; /* which sends its signals to the command as well */
} StkSignal;

StkSignal stk_signals_read (StkSignals *self);

gboolean stk_signal_is_ignored (int number);

/* If a standard stream is closed, the capture could get its number, and with it our messages. */
void stk_reserve_standard_streams (void);
