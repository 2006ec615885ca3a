#include "config.h"

#include "cli/servers/servers.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "base/error.h"
#include "base/procfs.h"
#include "cli/cli.h"
#include "cli/input.h"
#include "record/session/clock.h"

#define MAX_KEEP_S 86400
/* Pyroscope refuses what started over an hour ago, and a profile may have to wait. */
#define MAX_INTERVAL_S 1800
#define DEFAULT_INTERVAL_S 15

void
stk_server_options_add (StkServerOptions *self, GOptionContext *context)
{
  const GOptionArg text = G_OPTION_ARG_FILENAME;
  const GOptionEntry entries[] = {
    { "keep", 0, 0, text, &self->keep,
      N_ ("Hold only the last SECONDS; write them at the end, and for “stoker save”"),
      N_ ("SECONDS") },
    { "push", 0, 0, text, &self->url, N_ ("Send profiles to this Pyroscope server"), N_ ("URL") },
    { "every", 0, 0, text, &self->every, N_ ("Push this often (default: 15)"), N_ ("SECONDS") },
    { "service", 0, 0, text, &self->service, N_ ("Push under this name (default: the program's)"),
      N_ ("NAME") },
    { "label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->labels,
      N_ ("Push with this label; may be repeated"), N_ ("NAME=VALUE") },
    { "push-credentials", 0, 0, text, &self->credentials,
      N_ ("Read STOKER_PUSH_USER, _PASSWORD, _TOKEN and _TENANT from FILE"), N_ ("FILE") },
    G_OPTION_ENTRY_NULL,
  };

  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
}

static gboolean
parse_seconds (
    const char *option, const char *text, double least, int most, gint64 *time_ns, GError **error)
{
  double seconds;

  if (text == NULL)
    return TRUE;
  if (!stk_parse_number (text, "s", &seconds) || seconds < least || seconds > most)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("%s takes a number of seconds from %g to %d, not “%s”"), option, least, most,
                   text);
      return FALSE;
    }
  *time_ns = (gint64) (seconds * STK_SECOND);
  return TRUE;
}

static gboolean
check_conflicts (const StkServerOptions *self, const StkRecordOptions *options, GError **error)
{
  const char *conflict = NULL;

  if (self->url == NULL
      && (self->every != NULL || self->service != NULL || self->labels != NULL
          || self->credentials != NULL))
    conflict = _ ("--every, --service, --label and --push-credentials are for --push");
  else if (self->keep != NULL && options->supervised)
    conflict = _ ("Give only one of --keep and --supervised");
  if (conflict != NULL)
    g_set_error_literal (error, STK_ERROR, STK_ERROR_USAGE, conflict);
  return conflict == NULL;
}

static StkPusher *
create_pusher (const StkServerOptions *self,
               const StkRecordOptions *options,
               gint64 interval_ns,
               GError **error)
{
  char name[STK_TASK_NAME_SIZE] = "system";
  g_autofree char *command =
      options->command != NULL ? g_path_get_basename (options->command[0]) : NULL;
  g_autoptr (StkEndpoint) endpoint = NULL;

  if (options->n_pids > 0)
    stk_proc_read_name (options->pids[0], 0, name);
  endpoint = stk_endpoint_new (
      &(StkEndpointOptions){ self->url, self->service, command != NULL ? command : name,
                             (const char *const *) self->labels, self->credentials },
      error);
  if (endpoint == NULL)
    return NULL;
  if (endpoint->exposes_credentials)
    stk_cli_note (_ ("The credentials for --push will cross the network unencrypted; use https"));
  return stk_pusher_new (endpoint, interval_ns, error);
}

static void
take (gpointer data, GBytes *bytes)
{
  StkServerOptions *self = data;

  if (!self->has_started && self->keeper != NULL)
    stk_cli_note (_ ("Keeping the last %g s; to write them at any time, run “stoker save %d”"),
                  (double) self->keep_ns / STK_SECOND, getpid ());
  self->has_started = TRUE;
  if (self->keeper != NULL)
    stk_keeper_take (self->keeper, bytes);
  if (self->pusher != NULL)
    stk_pusher_take (self->pusher, bytes);
}

static GBytes *
make_capture (gpointer data, GError **error)
{
  return stk_keeper_finish (((StkServerOptions *) data)->keeper, error);
}

gboolean
stk_server_options_apply (StkServerOptions *self, StkRecordOptions *options, GError **error)
{
  gint64 interval_ns = DEFAULT_INTERVAL_S * STK_SECOND;

  if (!check_conflicts (self, options, error)
      || !parse_seconds ("--keep", self->keep, 0.1, MAX_KEEP_S, &self->keep_ns, error)
      || !parse_seconds ("--every", self->every, 1, MAX_INTERVAL_S, &interval_ns, error)
      || (self->url != NULL
          && (self->pusher = create_pusher (self, options, interval_ns, error)) == NULL)
      || (self->keep != NULL && (self->keeper = stk_keeper_new (self->keep_ns, error)) == NULL))
    return FALSE;

  self->tap = (StkCaptureTap){ take, self->keeper != NULL ? make_capture : NULL, self };
  if (self->keeper != NULL || self->pusher != NULL)
    options->tap = &self->tap;
  if (self->keeper != NULL)
    options->recycle_after_ns =
        stk_keeper_get_memory_span (self->keeper) + (self->pusher != NULL ? interval_ns : 0);
  return TRUE;
}

void
stk_server_options_finish (StkServerOptions *self)
{
  g_clear_pointer (&self->keeper, stk_keeper_free);
  if (self->pusher != NULL && self->has_started)
    stk_pusher_finish (self->pusher);
  g_clear_pointer (&self->pusher, stk_pusher_free);
}

void
stk_server_options_clear (StkServerOptions *self)
{
  g_clear_pointer (&self->keeper, stk_keeper_free);
  g_clear_pointer (&self->pusher, stk_pusher_free);
  g_free (self->keep);
  g_free (self->url);
  g_free (self->every);
  g_free (self->service);
  g_strfreev (self->labels);
  g_free (self->credentials);
}
