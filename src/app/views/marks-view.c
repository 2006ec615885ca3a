/* Marks by name, above those of the selected name. Activating a mark selects its time. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/colors.h"
#include "app/views/views.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/table.h"
#include "base/arithmetic.h"

G_DECLARE_FINAL_TYPE (StkMarksView, stk_marks_view, STK, MARKS_VIEW, StkPanel)

struct _StkMarksView
{
  StkPanel parent_instance;

  StkTableView *groups;
  StkTableView *marks;
};

G_DEFINE_FINAL_TYPE (StkMarksView, stk_marks_view, STK_TYPE_PANEL)

typedef struct
{
  GArray *groups;
  GHashTable *members; /* a group's key to the indices of its marks */
} Result;

static guint64
make_key (StkStringId category, StkStringId name)
{
  return (guint64) category << 32 | name;
}

static guint64
identify_group (gconstpointer row)
{
  const StkMarkGroup *group = row;

  return make_key (group->category, group->name);
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  g_autoptr (GArray) marks = stk_marks_list (asked->profile, asked->selection);
  Result result = {
    stk_marks_group (asked->profile, marks),
    g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, (GDestroyNotify) g_array_unref),
  };

  for (guint i = 0; i < marks->len; i++)
    {
      guint32 index = g_array_index (marks, guint32, i);
      guint64 key =
          make_key (asked->profile->marks[index].category, asked->profile->marks[index].name);
      GArray *members = g_hash_table_lookup (result.members, &key);

      if (members == NULL)
        {
          members = g_array_new (FALSE, FALSE, sizeof index);
          g_hash_table_insert (result.members, g_memdup2 (&key, sizeof key), members);
        }
      g_array_append_val (members, index);
    }

  return g_memdup2 (&result, sizeof result);
}

static void
free_result (gpointer data)
{
  Result *result = data;

  g_array_unref (result->groups);
  g_hash_table_unref (result->members);
  g_free (result);
}

static const StkQuestion question = { compute, free_result };

static void
decorate_group (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  if (content->cell.kind == STK_CELL_TEXT)
    content->series = stk_series_for_name (content->cell.text) + 1;
}

static const StkTableViewSpec groups_spec = {
  .name = N_ ("Marks by Name"),
  .table = &stk_mark_group_table,
  .decorate = decorate_group,
  .identify = identify_group,
  .selects_first = TRUE,
};

static guint64
identify_mark (gconstpointer row)
{
  return *(const guint32 *) row;
}

static const StkTableViewSpec marks_spec = {
  .name = N_ ("Marks"),
  .table = &stk_mark_table,
  .layout = "time_ns,duration_ns,thread,message",
  .identify = identify_mark,
};

static void
show_marks (StkMarksView *self)
{
  StkAnswer *answer = stk_table_view_get_answer (self->groups);
  gconstpointer group = stk_table_view_get_selected (self->groups);
  guint64 key = group != NULL ? identify_group (group) : 0;

  stk_table_view_show (
      self->marks, answer,
      group != NULL ? stk_mark_rows (
          answer->profile, g_hash_table_lookup (((Result *) answer->result)->members, &key))
                    : STK_NO_ROWS);
}

static void
mark_activated_cb (StkMarksView *self, gconstpointer row)
{
  const StkMark *mark =
      &stk_table_view_get_answer (self->marks)->profile->marks[identify_mark (row)];
  StkDocument *document = stk_panel_get_document (self);

  if (mark->span_ns == 0)
    return;

  stk_document_select_range (document, mark->time_ns, stk_add (mark->time_ns, mark->span_ns));
  stk_document_show_metric (document, NULL);
}

static void
answered (StkPanel *self, StkAnswer *answer, StkAnswer *previous)
{
  stk_table_view_show (STK_MARKS_VIEW (self)->groups, answer,
                       stk_mark_group_rows (answer->profile, ((Result *) answer->result)->groups));
}

static void
stk_marks_view_class_init (StkMarksViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
}

static void
stk_marks_view_init (StkMarksView *self)
{
  self->groups = stk_table_view_new (&groups_spec);
  self->marks = stk_table_view_new (&marks_spec);
  g_signal_connect_swapped (self->groups, "shown", G_CALLBACK (show_marks), self);
  g_signal_connect_swapped (self->marks, "row-activated", G_CALLBACK (mark_activated_cb), self);
  stk_panel_set_child (self, stk_split_new (self->groups, self->marks));
}
