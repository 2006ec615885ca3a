/* Marks by name, above those of the selected name. Activating a mark selects its time. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/timeline/marks.h"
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

enum
{
  GROUP_NAME,
  GROUP_COUNT,
  GROUP_TOTAL,
  GROUP_SHORTEST,
  GROUP_MEDIAN,
  GROUP_LONGEST,
};

enum
{
  MARK_TIME,
  MARK_DURATION,
  MARK_THREAD,
  MARK_MESSAGE,
};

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
fill_group (const StkAnswer *answer, gconstpointer row, guint column, StkCell *cell)
{
  const StkMarkGroup *group = row;
  const char *name = answer->profile->strings[group->name];
  const gint64 values[] = {
    [GROUP_COUNT] = group->count,     [GROUP_TOTAL] = group->total_ns,
    [GROUP_SHORTEST] = group->min_ns, [GROUP_MEDIAN] = group->median_ns,
    [GROUP_LONGEST] = group->max_ns,
  };

  stk_cell_set_value (cell, column == GROUP_COUNT ? STK_UNIT_COUNT : STK_UNIT_NANOSECONDS,
                      values[column], 0);
  if (column == GROUP_NAME)
    {
      cell->text = name;
      cell->note = answer->profile->strings[group->category];
      cell->series = stk_series_for_name (name) + 1;
    }
}

static const StkTableSpec groups_spec = {
  .name = N_ ("Marks by Name"),
  .columns =
      (const StkColumnSpec[]){
          { N_ ("Name"), STK_CELL_TEXT, -160 },
          { N_ ("Count"), STK_CELL_VALUE, 90 },
          { N_ ("Total"), STK_CELL_VALUE, 90 },
          { N_ ("Shortest"), STK_CELL_VALUE, 90 },
          { N_ ("Median"), STK_CELL_VALUE, 90 },
          { N_ ("Longest"), STK_CELL_VALUE, 90 },
          { NULL },
      },
  .fill = fill_group,
  .identify = identify_group,
  .selects_first = TRUE,
};

static guint64
identify_mark (gconstpointer row)
{
  return *(const guint32 *) row;
}

static void
fill_mark (const StkAnswer *answer, gconstpointer row, guint column, StkCell *cell)
{
  const StkMark *mark = &answer->profile->marks[identify_mark (row)];

  if (column == MARK_THREAD && mark->thread != 0)
    cell->owned_text = stk_thread_describe (answer->profile, mark->thread);
  else if (column == MARK_MESSAGE)
    cell->text = answer->profile->strings[mark->message];
  else
    stk_cell_set_value (cell, STK_UNIT_NANOSECONDS,
                        column == MARK_TIME ? mark->time_ns : mark->span_ns, 0);
}

static const StkTableSpec marks_spec = {
  .name = N_ ("Marks"),
  .columns =
      (const StkColumnSpec[]){
          { N_ ("Time"), STK_CELL_TIME, 100 },
          { N_ ("Duration"), STK_CELL_VALUE, 90 },
          { N_ ("Thread"), STK_CELL_TEXT, 170 },
          { N_ ("Message"), STK_CELL_TEXT, -160 },
          { NULL },
      },
  .fill = fill_mark,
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
      group != NULL ? g_hash_table_lookup (((Result *) answer->result)->members, &key) : NULL);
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
  stk_table_view_show (STK_MARKS_VIEW (self)->groups, answer, ((Result *) answer->result)->groups);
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
