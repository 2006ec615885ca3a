#include "config.h"

#include "record/launch/control.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "base/procfs.h"
#include "record/session/clock.h"

#define TIME_TO_GO (5 * STK_SECOND)
#define TIME_TO_SETTLE STK_SECOND
#define LOOK_INTERVAL (20 * STK_MILLISECOND)
/* Without perf, a process's end may be known before the start of its child. */
#define TIME_TO_REPORT (100 * STK_MILLISECOND)

/* A sandbox's first process outlives the command for a moment, and is no daemon. */
#define TIME_TO_LINGER (100 * STK_MILLISECOND)

/* Tools such as timeout(1) send one signal both to a process and to its group. */
#define SAME_REQUEST (500 * STK_MILLISECOND)

void
stk_control_init (StkControl *self, StkSession *session, StkSignals *signals, StkLaunch *launch)
{
  const StkRecordOptions *options = stk_session_get_options (session);

  *self = (StkControl){
    .session = session,
    .signals = signals,
    .launch = launch,
    .reads_input = options->supervised,
    .deadline_ns = options->duration_ns > 0 ? options->duration_ns : G_MAXINT64,
    .next_look_ns = G_MAXINT64,
  };
}

void
stk_control_clear (StkControl *self)
{
  g_clear_pointer (&self->shutdown, stk_shutdown_free);
}

gint64
stk_control_get_wakeups (StkControl *self, struct pollfd files[STK_CONTROL_N_FILES])
{
  files[0] = (struct pollfd){ self->signals->fd, POLLIN };
  files[1] = (struct pollfd){ self->reads_input ? STDIN_FILENO : -1, POLLIN };
  return MIN (self->deadline_ns, self->next_look_ns);
}

static void
note_stop (StkControl *self)
{
  stk_builder_set_property (stk_session_get_builder (self->session), STK_PROPERTY_STOPPED, "yes");
}

/* What the command does from now on is not what was to be recorded. */
static void
note_request_to_end (StkControl *self, gint64 now_ns)
{
  StkBuilder *builder = stk_session_get_builder (self->session);

  if ((stk_builder_get_info (builder)->data & STK_DATA_OFF_CPU)
      && stk_builder_peek (builder)->n_threads > 1)
    stk_builder_add_wakeup (builder,
                            &(StkWakeup){ now_ns, .thread = 1, .flags = STK_WAKEUP_TERMINATION });
}

/* A @signal_number of 0 stops the whole command. Any other only goes where it would have gone. */
static void
stop (StkControl *self, int signal_number, gint64 now_ns)
{
  if (self->launch == NULL || (self->has_command_ended && self->daemon == 0 && !self->is_stopping))
    self->is_over = TRUE;
  else if (!self->is_stopping)
    {
      note_stop (self);
      note_request_to_end (self, now_ns);
      stk_session_run_stop_hook (self->session);
      now_ns = stk_session_get_time (self->session);
      self->is_stopping = TRUE;
      self->deadline_ns = now_ns + TIME_TO_GO;
      if (signal_number != 0 && self->daemon == 0)
        stk_launch_terminate (self->launch, signal_number);
      else
        {
          self->shutdown =
              stk_shutdown_new (self->daemon != 0 ? 0 : stk_launch_get_pid (self->launch),
                                stk_session_get_tasks (self->session), now_ns);
          self->next_look_ns = now_ns;
        }
    }
  else if (now_ns > self->deadline_ns - TIME_TO_GO + SAME_REQUEST)
    {
      stk_launch_terminate (self->launch, signal_number != 0 ? signal_number : SIGTERM);
      self->is_over = TRUE;
    }
}

static gboolean
asks_to_end (int number)
{
  return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

static void
check_for_end (StkControl *self, gint64 now_ns)
{
  if (self->launch == NULL || self->has_command_ended
      || !stk_launch_has_ended (self->launch, &self->exit_status, &self->command.cpu_ns))
    return;

  self->has_command_ended = TRUE;
  self->command.pid = stk_launch_get_pid (self->launch);
  self->command.end_ns = self->next_look_ns = now_ns;
}

static void
handle_signal (StkControl *self, StkSignal received, gint64 now_ns)
{
  int number = received.number;

  if (number == SIGPIPE || number == SIGXFSZ)
    return;

  if (asks_to_end (number) && received.is_from_terminal)
    note_stop (self);

  if (number == SIGCHLD)
    check_for_end (self, now_ns);
  else if (self->launch == NULL)
    self->is_over |= number != SIGUSR1 && number != SIGUSR2;
  else if (stk_launch_has_descendant (self->launch, received.sender))
    return;
  else if (!asks_to_end (number))
    stk_launch_signal (self->launch, number);
  else if (self->has_command_ended && number == SIGHUP)
    self->is_over = TRUE; /* a daemon is meant to outlive its terminal */
  else if (received.is_from_terminal && !self->has_command_ended
           && stk_launch_shares_terminal (self->launch))
    self->is_over |= self->is_stopping;
  else if (self->reads_input)
    stop (self, 0, now_ns);
  else
    {
      /* A shell starts background jobs with SIGINT ignored, and the command has inherited that. */
      stop (self, stk_signal_is_ignored (number) ? SIGTERM : number, now_ns);
    }
}

gboolean
stk_control_update (StkControl *self, const struct pollfd files[STK_CONTROL_N_FILES])
{
  gint64 now_ns = stk_session_get_time (self->session);
  StkSignal received;
  char ignored[256];

  while (files[0].revents != 0 && (received = stk_signals_read (self->signals)).number != 0)
    handle_signal (self, received, now_ns);

  if (files[1].revents != 0)
    {
      gssize n_read = read (STDIN_FILENO, ignored, sizeof ignored);

      self->reads_input = n_read > 0 || (n_read < 0 && errno == EAGAIN);
      if (!self->reads_input && !self->is_stopping)
        stop (self, 0, now_ns);
    }

  if (now_ns >= self->deadline_ns && self->is_stopping)
    self->is_over = TRUE;
  else if (now_ns >= self->deadline_ns)
    stop (self, 0, now_ns);
  return now_ns >= self->next_look_ns && !self->is_over;
}

static void
tell_of_daemon (StkControl *self)
{
  const StkRecordOptions *options = stk_session_get_options (self->session);
  g_autofree char *text = NULL;
  g_autofree char *line = NULL;

  self->has_told_of_daemon = TRUE;
  text = g_strdup_printf (
      _ ("The command went on in the background, as “%s” (process %d), and is followed there."),
      self->daemon_name, self->daemon);
  line = g_strjoin (" ", text, _ ("Press Ctrl-C to stop it."), NULL);

  /* A supervisor reads the notices in the capture. */
  if (options->supervised)
    stk_builder_add_notice (stk_session_get_builder (self->session), "daemon", text, NULL);
  else if (options->tell != NULL)
    options->tell (line, NULL);
}

static void
look_for_daemon (StkControl *self, StkTasks *tasks, gint64 now_ns)
{
  const StkProfile *profile = stk_builder_peek (stk_session_get_builder (self->session));
  pid_t daemon = 0;
  StkDaemonVerdict verdict =
      stk_daemon_find (&self->command, tasks, profile,
                       stk_session_get_options (self->session)->wait_for_all, &daemon);

  self->command.n_looks++;
  if (verdict == STK_DAEMON_FOUND)
    {
      self->daemon = daemon;
      self->daemon_seen_ns = now_ns;
      stk_proc_read_name (daemon, 0, self->daemon_name);
    }
  else
    self->is_over = verdict == STK_DAEMON_NONE || now_ns - self->command.end_ns > TIME_TO_SETTLE;
}

void
stk_control_look (StkControl *self)
{
  StkTasks *tasks = stk_session_get_tasks (self->session);
  gint64 now_ns = stk_session_get_time (self->session);

  self->next_look_ns = now_ns + LOOK_INTERVAL;
  if (self->shutdown != NULL)
    {
      self->straggler = stk_shutdown_advance (self->shutdown, now_ns);
      self->is_over = self->has_command_ended && self->straggler == 0;
    }
  else if (self->daemon != 0 && stk_tasks_get_threads (tasks)->length > 0)
    {
      self->daemon_seen_ns = now_ns;
      if (!self->has_told_of_daemon && now_ns - self->command.end_ns > TIME_TO_LINGER)
        tell_of_daemon (self);
    }
  else if (self->daemon != 0)
    self->is_over = stk_tasks_is_exact (tasks) || now_ns - self->daemon_seen_ns > TIME_TO_REPORT;
  else if (self->is_stopping
           || (self->exit_status != 0 && !stk_session_get_options (self->session)->wait_for_all))
    self->is_over = TRUE;
  else
    look_for_daemon (self, tasks, now_ns);
}
