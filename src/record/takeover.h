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

/* Returns the next pending signal, or 0. A terminal sends its signals to the command as well. */
int stk_takeover_read_signal (StkTakeover *self, gboolean *from_terminal);

gboolean stk_signal_is_ignored (int number);

/* If a standard stream is closed, the capture could get its number, and with it our messages. */
void stk_reserve_standard_streams (void);
