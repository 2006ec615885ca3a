/* Following a recording: its snapshots fill the window while it runs. */
#include "config.h"

#include "app/window-private.h"

#include <glib/gi18n.h>

#include "app/model/comparison.h"
#include "app/model/host.h"
#include "app/model/installation.h"
#include "app/model/wording.h"
#include "app/record-dialog.h"

#define POLL_INTERVAL_MS 100

void
stk_window_abandon_recording (StkWindow *self)
{
  /* Given up before it showed anything, it is not worth offering again. */
  if (self->recording != NULL && self->document == NULL && self->file != NULL)
    g_file_delete (self->file, NULL, NULL);

  g_clear_handle_id (&self->recording_source, g_source_remove);
  g_clear_pointer (&self->recording, stk_recording_free);
  g_clear_object (&self->last_run);
  g_clear_pointer (&self->last_run_name, g_free);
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

  if (self->document != self->last_run)
    {
      stk_document_advance (self->document, profile, is_live);
      return;
    }

  /* The last run stays in sight until there is something of this one. */
  if (self->last_run != NULL)
    {
      if (self->is_unsaved && self->file != NULL)
        self->earlier_files = g_list_prepend (self->earlier_files, g_object_ref (self->file));
      stk_window_set_source (self, stk_recording_get_file (self->recording),
                             g_strdup (self->request->name));
    }

  document = stk_document_new (profile, is_live);
  stk_window_set_document (self, document);
}

/* Goes to what the user was looking at, now as a comparison. */
static void
compare_with_last_run (StkWindow *self)
{
  const StkDocumentState *last = stk_document_get_state (self->last_run);
  StkProfile *profile = stk_document_get_state (self->document)->subject.profile;
  const StkSubject subject = { profile, last->subject.profile };
  const StkMetric *metric =
      stk_page_choose_metric (STK_PAGE_COMPARE, last->selection->metric, &subject);

  if (metric == NULL)
    return;

  stk_document_set_baseline (self->document, subject.baseline, self->last_run_name);
  stk_document_show_metric (self->document, metric->name);
  stk_document_choose_function (
      self->document, stk_function_find_equivalent (profile, subject.baseline, last->function));
  stk_document_show_view (self->document,
                          last->view == STK_VIEW_SOURCE ? STK_VIEW_SOURCE : STK_VIEW_CHANGES);
}

static void
finish_recording (StkWindow *self, const StkRecordingNews *news)
{
  g_autofree char *exit = news->profile != NULL ? stk_describe_exit (news->profile) : NULL;
  const gboolean has_capture = self->document != self->last_run;

  if (has_capture && self->last_run != NULL && !self->is_remedy)
    compare_with_last_run (self);
  stk_window_abandon_recording (self);
  if (news->problem != NULL)
    stk_window_show_problem (self, has_capture ? _ ("Recording Cut Short") : _ ("Could Not Record"),
                             news->problem);
  else if (exit != NULL)
    stk_window_show_problem (self, exit, _ ("All that it did until then was recorded."));

  self->is_unsaved |= has_capture;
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

static gboolean
start_recording (StkWindow *self, const StkRecordRequest *request)
{
  StkRecordRequest *copy = stk_record_request_copy (request);
  g_autoptr (GError) error = NULL;

  g_clear_pointer (&self->request, stk_record_request_free);
  self->request = copy;
  self->recording = stk_recording_start (copy, &error);
  if (self->recording == NULL)
    {
      stk_window_show_problem (self, _ ("Could Not Record"), error->message);
      return FALSE;
    }

  self->recording_source = g_timeout_add (POLL_INTERVAL_MS, poll_recording, self);
  gtk_label_set_text (self->recording_label, _ ("Recording"));
  gtk_label_set_text (self->output_label, "");
  return TRUE;
}

StkWindow *
stk_window_record (GtkApplication *application, const StkRecordRequest *request)
{
  StkWindow *self = stk_window_get_vacant (application);

  if (start_recording (self, request))
    {
      stk_window_set_source (self, stk_recording_get_file (self->recording),
                             g_strdup (request->name));
      stk_window_show_progress (self, _ ("Starting to Record…"));
    }

  gtk_window_present (GTK_WINDOW (self));
  return self;
}

void
stk_window_record_again (StkWindow *self, const StkRecordRequest *request)
{
  g_return_if_fail (self->document != NULL && self->recording == NULL);

  stk_window_cancel_loading (self);
  gtk_revealer_set_reveal_child (self->banner, FALSE);
  if (!start_recording (self, request))
    return;

  self->last_run = g_object_ref (self->document);
  self->last_run_name = g_strdup (self->is_unsaved ? _ ("the last run") : self->name);
  stk_window_update (self);
}

/* A file's command is only offered, never run: the file may be anybody's. */
void
stk_window_repeat_recording (StkWindow *self, StkRemedyId remedy)
{
  const StkProfile *profile = stk_document_get_state (self->document)->subject.profile;
  StkRecordRequest request = self->request != NULL ? *self->request : (StkRecordRequest){ 0 };

  self->is_remedy = remedy < STK_N_REMEDIES;
  if (self->is_remedy)
    stk_remedy_tune (remedy, profile, &request.tuning);

  if (self->request != NULL)
    stk_window_record_again (self, &request);
  else
    gtk_window_present (stk_record_dialog_new_to_repeat (
        self, stk_profile_get_property (profile, STK_PROPERTY_COMMAND), &request.tuning));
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
