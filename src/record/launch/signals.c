#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"
#include "record/launch/signals.h"

/* With SIGPIPE and SIGXFSZ blocked, the write that would raise them fails instead. */
static const int taken_signals[] = { SIGINT,  SIGTERM, SIGQUIT, SIGHUP,  SIGUSR1, SIGUSR2,
                                     SIGALRM, SIGIO,   SIGPWR,  SIGCHLD, SIGPIPE, SIGXFSZ };

gboolean
stk_signal_is_ignored (int number)
{
  struct sigaction action;

  return sigaction (number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void
stk_reserve_standard_streams (void)
{
  int fd;

  while ((fd = open ("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
    continue;
  if (fd >= 0)
    close (fd);
}

gboolean
stk_signals_intercept (StkSignals *self, GError **error)
{
  sigset_t taken;

  sigemptyset (&taken);
  for (guint i = 0; i < G_N_ELEMENTS (taken_signals); i++)
    if (taken_signals[i] != SIGHUP || !stk_signal_is_ignored (SIGHUP))
      sigaddset (&taken, taken_signals[i]);
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
    sigaddset (&taken, number);

  if ((self->fd = signalfd (-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot watch for signals: %s"),
                   g_strerror (errno));
      return FALSE;
    }

  pthread_sigmask (SIG_BLOCK, &taken, &self->mask);
  /* While SIGCHLD is ignored, the kernel throws exit statuses away. */
  sigaction (SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &self->on_child);
  getrlimit (RLIMIT_NOFILE, &self->open_files);
  setrlimit (RLIMIT_NOFILE,
             &(struct rlimit){ self->open_files.rlim_max, self->open_files.rlim_max });
  return TRUE;
}

void
stk_signals_restore (const StkSignals *self)
{
  setrlimit (RLIMIT_NOFILE, &self->open_files);
  sigaction (SIGCHLD, &self->on_child, NULL);
  pthread_sigmask (SIG_SETMASK, &self->mask, NULL);
}

StkSignal
stk_signals_read (StkSignals *self)
{
  struct signalfd_siginfo info;

  if (read (self->fd, &info, sizeof info) != sizeof info)
    return (StkSignal){ 0 };

  return (StkSignal){
    .number = (int) info.ssi_signo,
    .sender = (pid_t) info.ssi_pid,
    /* A hang-up may have reached only the session's leader. */
    .is_from_terminal = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP,
  };
}

void
stk_signals_release (StkSignals *self)
{
  while (stk_signals_read (self).number != 0)
    continue;
  close (self->fd);
  stk_signals_restore (self);
}
