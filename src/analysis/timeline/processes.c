#include "analysis/timeline/processes.h"

#include "analysis/timeline/threads.h"
#include "base/arithmetic.h"

#define MAX_NAME_LENGTH 15

/* A process while the tree is built. One that is not selected has a count of 0. */
typedef struct
{
  StkProcessCost cost;
  StkProcessId parent; /* the nearest selected ancestor */
  guint32 size;        /* of its subtree */
  guint32 n_placed;    /* of its descendants */
  guint32 position;
} Node;

static void
add_peaks (Node *nodes, const StkProfile *profile, const StkSelection *selection)
{
  g_autofree double *before_range = g_new0 (double, profile->n_processes);
  g_autofree guint8 *is_resident = g_malloc0 (profile->n_counters);

  for (StkCounterId id = 1; id < profile->n_counters; id++)
    is_resident[id] =
        profile->counters[id].unit == STK_UNIT_BYTES
        && g_str_equal (profile->strings[profile->counters[id].name], STK_COUNTER_RESIDENT);

  for (const StkReading *row = profile->readings; row < profile->readings + profile->n_readings;
       row++)
    {
      StkProcessId id = profile->counters[row->counter].process;

      if (is_resident[row->counter] && row->time_ns < selection->from_ns)
        before_range[id] = row->value;
      else if (is_resident[row->counter] && row->time_ns < selection->to_ns)
        nodes[id].cost.peak_rss_bytes = MAX (nodes[id].cost.peak_rss_bytes, stk_round (row->value));
    }

  /* The kernel's own figure misses no spike between readings, but is for the whole life. */
  for (StkProcessId id = 0; id < profile->n_processes; id++)
    {
      const StkProcess *process = &profile->processes[id];
      gint64 *peak = &nodes[id].cost.peak_rss_bytes;

      if (process->peak_rss_bytes > 0 && selection->from_ns <= process->start_ns
          && selection->to_ns >= stk_process_get_end (profile, id))
        *peak = process->peak_rss_bytes;
      else
        *peak = MAX (*peak, stk_round (before_range[id]));
    }
}

static int
compare_totals (gconstpointer first, gconstpointer second)
{
  const StkProcessCost *a = first, *b = second;

  return a->total != b->total ? STK_COMPARE (b->total, a->total)
                              : STK_COMPARE (a->process, b->process);
}

/* A parent's row comes before its children's, so passes in either direction replace recursion. */
static GArray *
make_tree (Node *nodes, const StkProfile *profile)
{
  GArray *tree = g_array_new (FALSE, FALSE, sizeof (StkProcessCost));

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    {
      StkProcessId parent = profile->processes[id].parent < id ? profile->processes[id].parent : 0;

      nodes[id].parent = nodes[parent].cost.count > 0 ? parent : nodes[parent].parent;
    }
  for (StkProcessId id = profile->n_processes; id-- > 1;)
    if (nodes[id].cost.count > 0)
      {
        stk_accumulate (&nodes[id].cost.total, nodes[id].cost.value);
        stk_accumulate (&nodes[nodes[id].parent].cost.total, nodes[id].cost.total);
        nodes[nodes[id].parent].size += ++nodes[id].size;
        g_array_append_val (tree, nodes[id].cost);
      }

  g_array_sort (tree, compare_totals);
  for (guint i = 0; i < tree->len; i++)
    {
      Node *node = &nodes[g_array_index (tree, StkProcessCost, i).process];

      node->position = nodes[node->parent].n_placed;
      nodes[node->parent].n_placed += node->size;
    }
  for (Node *node = nodes + 1; node < nodes + profile->n_processes; node++)
    if (node->cost.count > 0)
      {
        node->position += node->parent != 0 ? nodes[node->parent].position + 1 : 0;
        node->cost.depth = node->parent != 0 ? nodes[node->parent].cost.depth + 1 : 0;
        g_array_index (tree, StkProcessCost, node->position) = node->cost;
      }
  return tree;
}

static GArray *
sum_programs (const GArray *tree, const StkProfile *profile)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  GArray *programs = g_array_sized_new (FALSE, TRUE, sizeof (StkProcessCost), tree->len);
  g_autofree gint64 *heaviest = g_new (gint64, tree->len);

  for (guint i = 0; i < tree->len; i++)
    {
      const StkProcessCost *run = &g_array_index (tree, StkProcessCost, i);
      const char *name = profile->strings[profile->processes[run->process].name];
      guint number = GPOINTER_TO_UINT (g_hash_table_lookup (by_name, name));
      StkProcessCost *sum;

      if (number == 0)
        {
          number = g_array_set_size (programs, programs->len + 1)->len;
          g_hash_table_insert (by_name, (gpointer) name, GUINT_TO_POINTER (number));
        }
      sum = &g_array_index (programs, StkProcessCost, number - 1);
      if (sum->count++ == 0 || run->value > heaviest[number - 1])
        {
          sum->process = run->process;
          heaviest[number - 1] = run->value;
        }
      sum->total = sum->value = stk_add (sum->value, run->value);
      sum->peak_rss_bytes = MAX (sum->peak_rss_bytes, run->peak_rss_bytes);
      stk_accumulate (&sum->cpu_ns, run->cpu_ns);
    }
  g_array_sort (programs, compare_totals);
  return programs;
}

typedef struct
{
  const StkProfile *profile;
  Node *nodes;
} PathSums;

static void
add_path_rows (const StkMetricRow *rows, guint n_rows, gpointer data)
{
  const PathSums *sums = data;

  for (guint i = 0; i < n_rows; i++)
    stk_accumulate (&sums->nodes[sums->profile->threads[rows[i].thread].process].cost.critical_ns,
                    rows[i].value);
}

/* A profile without waiting has no critical path, and leaves the sums at 0. */
static void
add_critical (Node *nodes, const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (StkSelection) path = stk_selection_copy_for_metric (selection, STK_METRIC_CRITICAL);

  stk_metric_scan (profile, path, add_path_rows, &(PathSums){ profile, nodes }, NULL, NULL);
}

StkProcessReport *
stk_process_report_new (const StkProfile *profile,
                        const StkSelection *selection,
                        GCancellable *cancellable,
                        GError **error)
{
  g_autoptr (GArray) times = NULL;
  g_autofree Node *nodes = NULL;
  StkProcessReport *self;

  g_return_val_if_fail (profile != NULL && selection != NULL, NULL);

  if ((times = stk_thread_times_new (profile, selection, cancellable, error)) == NULL)
    return NULL;

  nodes = g_new0 (Node, profile->n_processes);
  for (guint i = 0; i < times->len; i++)
    {
      const StkThreadTime *time = &g_array_index (times, StkThreadTime, i);
      StkProcessId id = profile->threads[time->thread].process;

      nodes[id].cost.process = id;
      nodes[id].cost.count = id != 0;
      stk_accumulate (&nodes[id].cost.value, time->value);
      stk_accumulate (&nodes[id].cost.cpu_ns, time->state_ns[STK_STATE_RUNNING]);
    }
  add_peaks (nodes, profile, selection);
  add_critical (nodes, profile, selection);

  self = g_new0 (StkProcessReport, 1);
  self->profile = stk_profile_ref (profile);
  self->metric = stk_metric_find (profile, selection->metric, NULL);
  self->total = stk_thread_times_sum (times).value;
  self->tree = make_tree (nodes, profile);
  self->programs = sum_programs (self->tree, profile);
  for (guint i = 0; i < self->tree->len; i++)
    self->max_depth = MAX (self->max_depth, g_array_index (self->tree, StkProcessCost, i).depth);
  return self;
}

void
stk_process_report_free (StkProcessReport *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->programs);
  g_array_unref (self->tree);
  g_free (self);
}

GArray *
stk_process_report_prune (const StkProcessReport *self, guint n_rows)
{
  g_autoptr (GArray) ranked = g_array_copy (self->tree);
  GArray *kept = g_array_new (FALSE, FALSE, sizeof (StkProcessCost));

  g_array_sort (ranked, compare_totals);
  n_rows = MIN (n_rows, ranked->len);
  for (guint i = 0; i < self->tree->len && n_rows > 0; i++)
    {
      const StkProcessCost *row = &g_array_index (self->tree, StkProcessCost, i);

      if (compare_totals (row, &g_array_index (ranked, StkProcessCost, n_rows - 1)) <= 0)
        g_array_append_vals (kept, row, 1);
    }
  return kept;
}

/* A launcher, such as env or a script, may have executed another program. The kernel's name for
 * a process is cut short.
 */
static gboolean
still_runs (const char *typed, const char *name, const char *line)
{
  g_autofree char *path = g_strndup (typed, strcspn (typed, " "));
  g_autofree char *program = g_path_get_basename (g_strdelimit (path, "'", '/'));
  g_auto (GStrv) words = g_strsplit_set (line, " /'", -1);

  return g_str_equal (program, name) || g_strv_contains ((const char *const *) words, program)
         || (strlen (name) == MAX_NAME_LENGTH && g_str_has_prefix (program, name));
}

const char *
stk_process_get_command (const StkProfile *profile, StkProcessId process)
{
  const StkProcess *row = &profile->processes[process];
  /* The recorder's first process is the command, which the user typed. */
  const char *typed =
      process == 1 && stk_profile_get_property (profile, STK_PROPERTY_EXIT_STATUS) != NULL
          ? stk_profile_get_property (profile, STK_PROPERTY_COMMAND)
          : NULL;
  const char *line = profile->strings[row->command_line != 0 ? row->command_line : row->name];

  return typed != NULL && strchr (typed, ' ') != NULL
                 && still_runs (typed, profile->strings[row->name], line)
             ? typed
             : line;
}

gint64
stk_process_get_end (const StkProfile *profile, StkProcessId process)
{
  const StkProcess *row = &profile->processes[process];

  return row->end_ns != STK_TIME_OPEN ? row->end_ns
                                      : MAX (row->start_ns, profile->info.duration_ns);
}
