/* What a recording changes about the recorder's own process: the signals that would end it arrive
 * on a descriptor instead, and it may open as many files as allowed. A launched command gets the
 * original state back.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <sys/resource.h>

typedef struct
{
  int signal_fd;
  sigset_t mask;
  struct sigaction on_child;
  struct rlimit open_files;
} StkTakeover;

gboolean stk_takeover_begin (StkTakeover *self, GError **error);
void stk_takeover_end (StkTakeover *self);

/* Safe between fork and exec. */
void stk_takeover_restore (const StkTakeover *self);

typedef struct
{
  int number;                /* 0 for none */
  pid_t sender;              /* 0 unless a process sent it */
  gboolean is_from_terminal; /* which sends its signals to the command as well */
} StkSignal;

StkSignal stk_takeover_read_signal (StkTakeover *self);

gboolean stk_signal_is_ignored (int number);

/* If a standard stream is closed, the capture could get its number, and with it our messages. */
void stk_reserve_standard_streams (void);
