#include <errno.h>
#include <unistd.h>

#include "record/launch/control.h"
#include "record/session/clock.h"

#define TIME_TO_GO (5 * STK_SECOND)

/* Tools such as timeout(1) send one signal both to a process and to its group. */
#define SAME_REQUEST (500 * STK_MILLISECOND)

void
stk_control_init (StkControl *self,
                  const StkRecordOptions *options,
                  StkTakeover *takeover,
                  StkLaunch *launch)
{
  *self = (StkControl){
    .takeover = takeover,
    .launch = launch,
    .watches_input = options->supervised,
    .deadline_ns = options->duration_ns > 0 ? options->duration_ns : G_MAXINT64,
  };
}

void
stk_control_get_files (StkControl *self, struct pollfd files[STK_CONTROL_N_FILES])
{
  files[0] = (struct pollfd){ self->takeover->signal_fd, POLLIN };
  files[1] = (struct pollfd){ self->watches_input ? STDIN_FILENO : -1, POLLIN };
}

static void
stop (StkControl *self, int signal_number, gint64 now_ns)
{
  if (self->launch == NULL)
    self->is_over = TRUE;
  else if (!self->is_stopping)
    {
      stk_launch_terminate (self->launch, signal_number);
      self->is_stopping = TRUE;
      self->deadline_ns = now_ns + TIME_TO_GO;
    }
  else if (now_ns > self->deadline_ns - TIME_TO_GO + SAME_REQUEST)
    {
      stk_launch_terminate (self->launch, signal_number);
      self->is_over = TRUE;
    }
}

static gboolean
asks_to_end (int number)
{
  return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

static void
handle_signal (StkControl *self, StkSignal received, gint64 now_ns)
{
  int number = received.number;

  if (number == SIGPIPE || number == SIGXFSZ)
    return;

  if (number == SIGCHLD)
    {
      if (self->launch != NULL && stk_launch_has_ended (self->launch, &self->exit_status))
        self->is_over = self->has_command_ended = TRUE;
    }
  else if (self->launch == NULL)
    self->is_over |= number != SIGUSR1 && number != SIGUSR2;
  else if (stk_launch_has_descendant (self->launch, received.sender))
    return;
  else if (!asks_to_end (number))
    stk_launch_signal (self->launch, number);
  else if (received.is_from_terminal && stk_launch_shares_terminal (self->launch))
    self->is_over |= self->is_stopping;
  else
    {
      /* A shell starts background jobs with SIGINT ignored, and the command has inherited that. */
      stop (self, self->watches_input || stk_signal_is_ignored (number) ? SIGTERM : number, now_ns);
    }
}

void
stk_control_update (StkControl *self, const struct pollfd files[STK_CONTROL_N_FILES], gint64 now_ns)
{
  StkSignal received;
  char ignored[256];

  while (files[0].revents != 0
         && (received = stk_takeover_read_signal (self->takeover)).number != 0)
    handle_signal (self, received, now_ns);

  if (files[1].revents != 0)
    {
      gssize n_read = read (STDIN_FILENO, ignored, sizeof ignored);

      self->watches_input = n_read > 0 || (n_read < 0 && errno == EAGAIN);
      if (!self->watches_input && !self->is_stopping)
        stop (self, SIGTERM, now_ns);
    }

  if (now_ns >= self->deadline_ns && self->is_stopping)
    self->is_over = TRUE;
  else if (now_ns >= self->deadline_ns)
    stop (self, SIGTERM, now_ns);
}
