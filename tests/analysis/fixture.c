#include "analysis/fixture.h"

#define PID 100

StkBuilder *
fixture_new (StkDataFlags data, gint64 duration_ns)
{
  StkBuilder *builder = stk_builder_new ();
  StkProcessId process = stk_builder_add_process (builder, PID, "app", 0);

  stk_builder_get_info (builder)->data = data | STK_DATA_TIMES;
  stk_builder_get_info (builder)->duration_ns = duration_ns;
  stk_builder_add_thread (builder, process, PID, "app", 0);
  stk_builder_add_thread (builder, process, PID + 1, "worker", 0);
  stk_builder_add_thread (builder, process, PID + 2, "helper", 0);
  return builder;
}

static StkLocationId
intern_location (StkBuilder *builder, char *word, StkLocationId inlined_into)
{
  char *module = strrchr (word, '@');
  StkLocation location = { .inlined_into = inlined_into };
  char *line;

  if (module != NULL)
    *module++ = '\0';
  line = strrchr (word, ':');
  if (line != NULL && g_ascii_isdigit (line[1]))
    {
      *line++ = '\0';
      location.line = (guint32) g_ascii_strtoull (line, NULL, 10);
      location.file = stk_builder_intern (builder, "/src/app.c");
    }
  location.function =
      stk_builder_intern_function (builder, stk_builder_intern (builder, word),
                                   stk_builder_intern_module (builder, module, NULL, 0), 0);
  return stk_builder_intern_location (builder, &location);
}

StkStackId
fixture_stack (StkBuilder *builder, const char *stack)
{
  g_auto (GStrv) words = g_strsplit (stack, ";", -1);
  StkLocationId location = 0;
  StkStackId id = 0;

  for (char **word = words; *word != NULL; word++)
    {
      gboolean is_inlined = **word == '+';

      location = intern_location (builder, *word + is_inlined, is_inlined ? location : 0);
      if (word[1] == NULL || word[1][0] != '+')
        id = stk_builder_intern_stack (builder, id,
                                       stk_builder_intern_location_frame (builder, location));
    }
  return id;
}

StkProfile *
fixture_from_folded (const char *text)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_SAMPLES, 0);
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

  for (char **line = lines; *line != NULL && **line != '\0'; line++)
    {
      char *count = strrchr (*line, ' ');

      *count++ = '\0';
      stk_builder_add_sample (builder, &(StkSample){ .stack = fixture_stack (builder, *line),
                                                     .thread = MAIN,
                                                     .count = g_ascii_strtoull (count, NULL, 10) });
    }
  return stk_builder_snapshot (builder);
}

static int
compare_lines (gconstpointer a, gconstpointer b)
{
  return strcmp (*(char *const *) a, *(char *const *) b);
}

char *
fixture_fold_tree (const StkCallTree *tree)
{
  g_autoptr (GPtrArray) lines = g_ptr_array_new_null_terminated (1, g_free, TRUE);

  for (StkNodeId id = 0; id != STK_NODE_NONE; id = stk_call_tree_next (tree, id, TRUE))
    {
      g_autoptr (GString) line = g_string_new (NULL);

      for (StkNodeId node = id; node != STK_NODE_ROOT; node = tree->nodes[node].parent)
        g_string_prepend (g_string_prepend (line, node == id ? "" : ";"),
                          stk_call_tree_get_name (tree, node));
      if (tree->nodes[id].self != 0)
        g_ptr_array_add (
            lines, g_strdup_printf ("%s %" G_GINT64_FORMAT "\n", line->str, tree->nodes[id].self));
    }
  g_ptr_array_sort (lines, compare_lines);
  return g_strjoinv (NULL, (char **) lines->pdata);
}

void
fixture_spend (StkBuilder *builder,
               StkThreadId thread,
               const char *stack,
               StkThreadState state,
               gint64 from_ns,
               gint64 to_ns)
{
  guint32 count = state == STK_STATE_RUNNING ? (to_ns - from_ns) / MS : 0;

  stk_builder_add_sample (builder,
                          &(StkSample){ from_ns, to_ns - from_ns, to_ns - from_ns,
                                        fixture_stack (builder, stack), thread, count, state });
}

StkAllocationId
fixture_allocate (
    StkBuilder *builder, StkThreadId thread, const char *stack, gint64 time_ns, guint64 size)
{
  return stk_builder_add_allocation (
      builder, &(StkAllocation){ time_ns, size, size, 1, fixture_stack (builder, stack), thread });
}

void
fixture_free (StkBuilder *builder,
              StkThreadId thread,
              const char *stack,
              gint64 time_ns,
              StkAllocationId block)
{
  stk_builder_add_free (builder,
                        &(StkFree){ time_ns, block, fixture_stack (builder, stack), thread });
}

StkLockId
fixture_lock (StkBuilder *builder, StkLockType type, const char *symbol, guint64 offset)
{
  StkStringId name = stk_builder_intern (builder, symbol);

  return stk_builder_add_lock (builder, &(StkLock){ 0x1000 * (guint64) (name + 1) + offset, offset,
                                                    1, type, .symbol = name });
}

void
fixture_wait (StkBuilder *builder, StkWait wait, const char *stack, gint64 from_ns, gint64 to_ns)
{
  wait.time_ns = from_ns;
  wait.span_ns = wait.wait_ns = wait.longest_ns = to_ns - from_ns;
  wait.count = 1;
  wait.stack = fixture_stack (builder, stack);
  stk_builder_add_wait (builder, &wait);
}

void
fixture_blame (StkBuilder *builder,
               StkLockId lock,
               StkThreadId thread,
               const char *stack,
               gint64 from_ns,
               gint64 to_ns)
{
  stk_builder_add_blame (builder, &(StkBlame){ .time_ns = from_ns,
                                               .span_ns = to_ns - from_ns,
                                               .wait_ns = to_ns - from_ns,
                                               .lock = lock,
                                               .stack = fixture_stack (builder, stack),
                                               .thread = thread });
}

gint64
fixture_total (const StkProfile *profile, const StkSelection *selection, const char *metric)
{
  g_autoptr (StkSelection) part = selection != NULL
                                      ? stk_selection_copy_for_metric (selection, metric)
                                      : stk_selection_new (metric);
  g_autoptr (GError) error = NULL;
  StkTotal total;

  stk_metric_get_total (profile, part, &total, NULL, &error);
  g_assert_no_error (error);
  return total.value;
}
