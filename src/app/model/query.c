#include "config.h"

#include "app/model/query.h"

#include "app/model/discard.h"

typedef struct
{
  StkQuery *query;
  StkDocument *document;
  StkAnswer *answer;
  StkAnswerFunc func;
  gpointer owner;
} Job;

static guint n_first_running;
static GQueue waiting; /* of GTask */

static void
free_contents (gpointer data)
{
  g_autofree StkAnswer *self = data;

  if (self->result != NULL && self->question->free_result != NULL)
    self->question->free_result (self->result);
  if (self->parameters != NULL && self->question->free_parameters != NULL)
    self->question->free_parameters (self->parameters);
  g_clear_pointer (&self->profile, stk_profile_unref);
  g_clear_pointer (&self->baseline, stk_profile_unref);
  g_clear_pointer (&self->selection, stk_selection_free);
  g_clear_pointer (&self->trees, stk_tree_cache_unref);
  g_free (self->search);
  g_clear_error (&self->error);
}

static void
clear_answer (gpointer data)
{
  stk_discard (g_memdup2 (data, sizeof (StkAnswer)), free_contents);
}

StkAnswer *
stk_answer_ref (StkAnswer *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
stk_answer_unref (StkAnswer *self)
{
  g_atomic_rc_box_release_full (self, clear_answer);
}

void
stk_answer_set (StkAnswer **slot, StkAnswer *answer)
{
  g_autoptr (StkAnswer) old = *slot;

  *slot = answer != NULL ? stk_answer_ref (answer) : NULL;
}

StkCallTree *
stk_answer_get_tree (const StkAnswer *self, GCancellable *cancellable, GError **error)
{
  return stk_tree_cache_get (self->trees, self->profile, self->baseline, self->selection,
                             cancellable, error);
}

static void
copy_state (StkAnswer *answer, const StkDocumentState *state)
{
  answer->profile = stk_profile_ref (state->subject.profile);
  if (state->page == STK_PAGE_COMPARE)
    answer->baseline = stk_profile_ref (state->subject.baseline);
  answer->selection = stk_selection_copy (state->selection);
  answer->function = state->function;
  answer->location = state->location;
  answer->page = state->page;
  answer->search = g_strdup (state->search);
  answer->trees = stk_tree_cache_ref (state->trees);
}

static void
compute_in_thread (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  StkAnswer *answer = data;

  if (!g_cancellable_is_cancelled (cancellable))
    answer->result = answer->question->compute (answer, cancellable, &answer->error);
  g_task_return_boolean (task, TRUE);
}

static void
start_waiting_tasks (gpointer unused)
{
  while (n_first_running == 0 && waiting.length > 0)
    {
      g_autoptr (GTask) task = g_queue_pop_head (&waiting);

      g_task_run_in_thread (task, compute_in_thread);
    }
}

static void
computed_cb (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autofree Job *job = data;
  g_autoptr (StkDocument) document = job->document;
  g_autoptr (StkAnswer) answer = job->answer;

  if (answer->question->turn == STK_TURN_FIRST && --n_first_running == 0)
    g_idle_add_once (start_waiting_tasks, NULL);

  /* This fails only if it was cancelled, and then the owner may be gone. */
  if (g_task_propagate_boolean (G_TASK (result), NULL))
    {
      g_clear_object (&job->query->cancellable);
      job->func (job->owner, answer);
    }

  if (document != NULL)
    stk_document_release (document);
}

void
stk_query_start (StkQuery *self,
                 StkDocument *document,
                 const StkQuestion *question,
                 gpointer parameters,
                 StkAnswerFunc func,
                 gpointer owner)
{
  g_autoptr (GTask) task = NULL;
  Job *job = g_new (Job, 1);

  *job = (Job){ self, NULL, g_atomic_rc_box_new0 (StkAnswer), func, owner };
  job->answer->question = question;
  job->answer->parameters = parameters;
  if (document != NULL)
    {
      job->document = g_object_ref (document);
      copy_state (job->answer, stk_document_get_state (document));
      stk_document_hold (document);
    }

  stk_query_cancel (self);
  self->cancellable = g_cancellable_new ();
  task = g_task_new (NULL, self->cancellable, computed_cb, job);
  g_task_set_task_data (task, job->answer, NULL);
  n_first_running += question->turn == STK_TURN_FIRST;
  if (question->turn != STK_TURN_AFTER)
    {
      g_task_run_in_thread (task, compute_in_thread);
      return;
    }

  /* The call tree's panel may hear of the same change only after this one. */
  g_queue_push_tail (&waiting, g_steal_pointer (&task));
  g_idle_add_once (start_waiting_tasks, NULL);
}

void
stk_query_cancel (StkQuery *self)
{
  g_cancellable_cancel (self->cancellable);
  g_clear_object (&self->cancellable);
}
