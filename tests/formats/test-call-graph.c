/* Stacks that are made up from pairs of caller and callee, against the stacks that the pairs came
 * from.
 */
#include "analysis/trees/functions.h"
#include "formats/io/call-graph.h"
#include "formats/profiles.h"

#define N_FUNCTIONS 40
#define MAX_DEPTH 30

typedef struct
{
  StkCallGraph *graph;
  StkColumnId column;
  StkFunctionId functions[N_FUNCTIONS];
  StkLocationId places[N_FUNCTIONS];
  gint64 self[N_FUNCTIONS];
  gint64 total[N_FUNCTIONS];
} Program;

/* As in cProfile, a function or an arc that is on a stack twice counts once. */
static void
add_stack (Program *self, const guint *stack, guint depth, gint64 cost)
{
  gboolean has_function[N_FUNCTIONS] = { 0 }, has_arc[N_FUNCTIONS][N_FUNCTIONS] = { 0 };

  for (guint i = 0; i < depth; i++)
    {
      guint caller = stack[i], callee = stack[MIN (i + 1, depth - 1)];
      gboolean is_leaf = i + 1 == depth;

      self->total[caller] += has_function[caller] ? 0 : cost;
      if (is_leaf || !has_arc[caller][callee])
        stk_call_graph_add_cost (self->graph,
                                 stk_call_graph_intern_arc (self->graph, self->places[caller],
                                                            is_leaf ? 0 : self->functions[callee]),
                                 self->column, cost);
      has_function[caller] = has_arc[caller][callee] = TRUE;
    }
  self->self[stack[depth - 1]] += cost;
}

/* Calls lead a few functions on, and @back_percent of them back. */
static void
check_random_program (guint seed, int back_percent)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (GInputStream) stream = g_memory_input_stream_new ();
  g_autoptr (StkInput) input = stk_input_new (stream, 0, NULL);
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkImport import = { input, builder };
  g_autoptr (StkCallGraph) graph = stk_call_graph_new (&import);
  g_autoptr (StkSelection) selection = stk_selection_new ("cost");
  g_autoptr (StkFunctionList) list = NULL;
  g_autoptr (StkProfile) profile = NULL;
  Program self = { graph, stk_builder_intern_column (builder, "cost", STK_UNIT_COUNT, FALSE) };
  guint n_seen = 0;

  for (guint i = 0; i < N_FUNCTIONS; i++)
    {
      self.functions[i] = stk_builder_intern_function (
          builder, stk_builder_intern (builder, (char[]){ (char) ('A' + i), 0 }), 0, 0);
      self.places[i] = stk_intern_line (builder, self.functions[i], 0, 0, 0);
    }
  for (guint n = 0; n < 10 + seed; n++)
    {
      guint stack[MAX_DEPTH] = { 0 }, depth = 1;

      for (guint limit = g_rand_int_range (random, 1, MAX_DEPTH); depth < limit; depth++)
        {
          int step = g_rand_int_range (random, 0, 100) < back_percent
                         ? -g_rand_int_range (random, 0, 5)
                         : g_rand_int_range (random, 1, 4);

          stack[depth] = CLAMP ((int) stack[depth - 1] + step, 0, N_FUNCTIONS - 1);
        }
      add_stack (&self, stack, depth,
                 g_rand_int_range (random, 1, 1 << g_rand_int_range (random, 1, 30)));
    }
  for (guint i = 0; i < N_FUNCTIONS; i++)
    {
      stk_call_graph_set_total (graph, self.functions[i], self.total[i]);
      n_seen += self.total[i] > 0;
    }

  g_assert_true (stk_call_graph_finish (graph, NULL));
  profile = stk_builder_snapshot (builder);
  list = stk_function_list_new (profile, selection, NULL, NULL);
  g_assert_cmpuint (list->rows->len, ==, n_seen);
  for (guint i = 0; i < list->rows->len; i++)
    {
      const StkFunctionCost *row = &g_array_index (list->rows, StkFunctionCost, i);

      g_assert_cmpint (row->self, ==, self.self[row->function - self.functions[0]]);
      g_assert_cmpint (row->total, ==, self.total[row->function - self.functions[0]]);
    }
}

static void
test_exact (gconstpointer back_percent)
{
  for (guint seed = 0; seed < 100; seed++)
    check_random_program (seed, GPOINTER_TO_INT (back_percent));
}

static void
test_proportions (void)
{
  g_autoptr (StkProfile) profile =
      load_text ("events: Ir\nfn=a\ncfn=c\ncalls=1 0\n1 300\nfn=b\ncfn=c\ncalls=1 0\n1 100\n"
                 "fn=c\n1 80\ncfn=d\ncalls=1 0\n1 320\nfn=d\n1 320\n");

  assert_stacks (profile, NULL, "a;c 60|a;c;d 240|b;c 20|b;c;d 80");
  g_assert_true (has_notice (profile, "estimated-stacks"));
}

/* Each of 60 levels doubles the number of paths. */
static void
test_many_paths (void)
{
  g_autoptr (GString) text = g_string_new ("events: Ir\n");
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i < 120; i++)
    g_string_append_printf (
        text, "fn=f%u\ncfn=f%u\ncalls=1 0\n1 500000000000\ncfn=f%u\ncalls=1 0\n1 500000000000\n", i,
        (i | 1) + 1, (i | 1) + 2);
  g_string_append (text, "fn=f120\n1 1000000000000\nfn=f121\n1 1000000000000\n");
  profile = load_text (text->str);
  g_assert_cmpint (get_total (profile, "Ir"), ==, 2000000000000);
  g_assert_cmpuint (profile->n_stacks, <, 500000);
}

static void
test_unfinished_call (void)
{
  g_autoptr (StkProfile) profile =
      load_text ("events: Ir\nfn=a\n1 5\ncfn=b\ncalls=1 0\n1 100\nfn=b\n1 70\n");

  assert_stacks (profile, NULL, "a 5|a;b 70");
}

void
add_call_graph_tests (void)
{
  g_test_add_data_func ("/call-graph/exact/no-cycles", GINT_TO_POINTER (0), test_exact);
  g_test_add_data_func ("/call-graph/exact/few-cycles", GINT_TO_POINTER (3), test_exact);
  g_test_add_data_func ("/call-graph/exact/many-cycles", GINT_TO_POINTER (35), test_exact);
  g_test_add_func ("/call-graph/proportions", test_proportions);
  g_test_add_func ("/call-graph/many-paths", test_many_paths);
  g_test_add_func ("/call-graph/unfinished-call", test_unfinished_call);
}
