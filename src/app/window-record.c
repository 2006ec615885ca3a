/* Following a recording: its snapshots fill the window while it runs. */
#include "config.h"

#include "app/window-private.h"

#include <glib/gi18n.h>

#include "app/model/host.h"
#include "app/model/installation.h"
#include "app/model/wording.h"

#define POLL_INTERVAL_MS 100

void
stk_window_abandon_recording (StkWindow *self)
{
  /* Given up before it showed anything, it is not worth offering again. */
  if (self->recording != NULL && self->document == NULL && self->file != NULL)
    g_file_delete (self->file, NULL, NULL);

  g_clear_handle_id (&self->recording_source, g_source_remove);
  g_clear_pointer (&self->recording, stk_recording_free);
}

void
stk_window_stop_recording (StkWindow *self)
{
  stk_recording_stop (self->recording);
  gtk_label_set_text (self->recording_label, _ ("Stopping…"));
}

static void
show_snapshot (StkWindow *self, StkProfile *profile, gboolean is_live)
{
  g_autoptr (StkDocument) document = NULL;

  if (profile->n_logs > 0)
    gtk_label_set_text (self->output_label,
                        profile->strings[profile->logs[profile->n_logs - 1].text]);

  if (self->document != NULL)
    {
      stk_document_advance (self->document, profile, is_live);
      return;
    }

  document = stk_document_new (profile, is_live);
  stk_window_set_document (self, document);
}

static void
finish_recording (StkWindow *self, const StkRecordingNews *news)
{
  g_autofree char *exit = news->profile != NULL ? stk_describe_exit (news->profile) : NULL;

  stk_window_abandon_recording (self);
  if (news->problem != NULL)
    stk_window_show_problem (
        self, self->document != NULL ? _ ("Recording Cut Short") : _ ("Could Not Record"),
        news->problem);
  else if (exit != NULL)
    stk_window_show_problem (self, exit, _ ("All that it did until then was recorded."));

  self->is_unsaved = self->document != NULL;
  stk_window_update (self);
  if (self->closes_when_saved && self->document != NULL)
    stk_window_choose_destination (self, NULL);
}

static gboolean
poll_recording (gpointer data)
{
  StkWindow *self = data;
  StkRecordingNews news;

  /* A newer snapshot would cancel the running queries, and slow ones would never finish. */
  if (self->document != NULL && stk_document_is_busy (self->document))
    return G_SOURCE_CONTINUE;

  news = stk_recording_poll (self->recording);
  if (news.profile != NULL)
    show_snapshot (self, news.profile, !news.ended);
  else if (self->document == NULL)
    gtk_progress_bar_pulse (self->progress_bar);
  if (news.ended)
    finish_recording (self, &news);

  g_clear_pointer (&news.profile, stk_profile_unref);
  g_free (news.problem);
  return G_SOURCE_CONTINUE;
}

StkWindow *
stk_window_record (GtkApplication *application, const StkRecordRequest *request)
{
  StkWindow *self = stk_window_get_vacant (application);
  g_autoptr (GError) error = NULL;

  self->recording = stk_recording_start (request, &error);
  if (self->recording != NULL)
    {
      self->recording_source = g_timeout_add (POLL_INTERVAL_MS, poll_recording, self);
      stk_window_set_source (self, stk_recording_get_file (self->recording),
                             g_strdup (request->name));
      stk_window_show_progress (self, _ ("Starting to Record…"));
      gtk_label_set_text (self->recording_label, _ ("Recording"));
    }
  else
    stk_window_show_problem (self, _ ("Could Not Record"), error->message);

  gtk_window_present (GTK_WINDOW (self));
  return self;
}

void
stk_window_record_example (StkWindow *self)
{
  g_autofree char *demo = stk_installation_find_demo ();
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) command = NULL;

  stk_host_append_program (builder, demo);
  command = g_strv_builder_end (builder);
  stk_window_record (gtk_window_get_application (GTK_WINDOW (self)),
                     &(StkRecordRequest){ .name = "stoker-demo",
                                          .directory = "/",
                                          .command = (const char *const *) command });
}
