#include "analysis/findings/findings.h"
#include "analysis/findings/quality.h"
#include "analysis/query/own-code.h"
#include "analysis/tests.h"

#define EVERYTHING                                                                                 \
  (STK_DATA_CPU | STK_DATA_OFF_CPU | STK_DATA_WALL | STK_DATA_HEAP | STK_DATA_HEAP_THREADS         \
   | STK_DATA_LOCKS | STK_DATA_BLAME)

/* Each finding's proof must be a selection that holds its cost. */
static char *
list_findings (StkBuilder *builder)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < findings->len; i++)
    {
      const StkFinding *finding = findings->pdata[i];

      stk_selection_add_function (finding->selection, STK_TRANSFORM_FOCUS, profile,
                                  finding->function);
      g_assert_cmpint (fixture_total (profile, finding->selection, finding->selection->metric), >=,
                       finding->cost);
      stk_assert_contains (finding->text, stk_function_get_name (profile, finding->function));
      g_string_append_printf (text, "%s=%s ", stk_finding_kind_get_name (finding->kind),
                              stk_function_get_name (profile, finding->function));
    }
  return g_string_free (text, FALSE);
}

/* A script runs a program five times in turn. Returns the cause of the finding about that. */
static char *
explain_runs (guint n_threads, const char *usable_cpus)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkProcessId shell = stk_builder_add_process (builder, 100, "sh", 0);
  StkThreadId waiter = stk_builder_add_thread (builder, shell, 100, "sh", 0);

  stk_builder_get_info (builder)->data =
      STK_DATA_TIMES | STK_DATA_CPU | STK_DATA_OFF_CPU | STK_DATA_WALL;
  stk_builder_get_info (builder)->duration_ns = 1000 * MS;
  stk_builder_set_property (builder, STK_PROPERTY_CPUS, "64");
  stk_builder_set_property (builder, STK_PROPERTY_USABLE_CPUS, usable_cpus);
  for (int run = 0; run < 5; run++)
    {
      gint64 from_ns = 200 * MS * run, to_ns = from_ns + 200 * MS;
      StkProcessId child = stk_builder_add_process (builder, 200 + 10 * run, "pack", from_ns);
      StkWakeup wait = { .time_ns = from_ns,
                         .span_ns = 200 * MS,
                         .wait_ns = 200 * MS,
                         .count = 1,
                         .thread = waiter,
                         .state = STK_STATE_CHILD,
                         .flags = STK_WAKEUP_END };

      stk_builder_edit_process (builder, child)->parent = shell;
      stk_builder_edit_process (builder, child)->end_ns = to_ns;
      for (guint i = n_threads; i-- > 0;)
        {
          wait.waker = stk_builder_add_thread (builder, child, 200 + 10 * run + i, "pack", from_ns);
          stk_builder_edit_thread (builder, wait.waker)->end_ns = to_ns;
          fixture_spend (builder, wait.waker, "deflate@/usr/lib/libz.so.1", STK_STATE_RUNNING,
                         from_ns, to_ns);
        }
      wait.stack = fixture_stack (builder, "wait4@/usr/lib/libc.so.6");
      stk_builder_add_wakeup (builder, &wait);
      fixture_spend (builder, waiter, "wait4@/usr/lib/libc.so.6", STK_STATE_CHILD, from_ns, to_ns);
    }

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);

  g_assert_cmpuint (findings->len, ==, 1);
  stk_assert_contains (((StkFinding *) findings->pdata[0])->text, "5 runs");
  return g_strdup (((StkFinding *) findings->pdata[0])->cause);
}

static void
test_idle_cpus (void)
{
  static const struct
  {
    guint n_threads;
    const char *usable_cpus;
    const char *cause;
  } cases[] = { { 1, "2", "serial" }, { 2, "4", "serial" }, { 2, "2", "" }, { 1, "1", "" } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *cause = explain_runs (cases[i].n_threads, cases[i].usable_cpus);

      g_assert_cmpstr (cause, ==, cases[i].cause);
    }
}

static void
test_own_code (void)
{
  static const char *const stacks[] = {
    "main;mine;memcpy@/usr/lib/libc.so.6",
    "main;mine;deflate@/usr/lib/libz.so.1",
    "main;sort@/usr/lib/libc.so.6;mine",
    "main;mine;+void std::vector<int>::_M_realloc_insert<int>(int&&);operator new(unsigned long)",
    "main;mine;<alloc::vec::Vec<T> as core::clone::Clone>::clone;__rust_alloc",
    "main.main;mine;runtime.mallocgc",
    "main;mine;xstrdup;zmalloc",
    "start_thread@/lib/libc.so.6;mine@/usr/lib/libx.so;malloc@/lib/libc.so.6",
  };

  for (guint i = 0; i < G_N_ELEMENTS (stacks); i++)
    {
      g_autoptr (StkBuilder) builder = stk_builder_new ();
      StkStackId stack = fixture_stack (builder, stacks[i]);
      g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
      g_autofree StkFunctionId *own = stk_own_functions_new (profile, NULL);

      assert_function (profile, own[stack], "mine");
      g_assert_cmpuint (profile->locations[stk_stack_find_own_location (profile, stack)].function,
                        ==, own[stack]);
    }
}

static void
test_unnamed_code_yields (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkStackId caller = fixture_stack (builder, "inflate@/usr/lib/libz.so");
  StkModuleId module = stk_builder_intern_module (builder, "/usr/lib/libz.so", NULL, 0);
  StkStackId stack =
      stk_builder_intern_stack (builder, caller, stk_builder_intern_frame (builder, module, 64));
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autofree StkFunctionId *own = stk_own_functions_new (profile, NULL);

  assert_function (profile, own[stack], "inflate");
}

static void
test_busy_machine (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (EVERYTHING, 10000 * MS);

  fixture_spend (builder, MAIN, "main;crunch", STK_STATE_RUNNING, 0, 100 * MS);
  fixture_spend (builder, MAIN, "main;crunch", STK_STATE_PREEMPTED, 100 * MS, 10000 * MS);
  assert_takes (list_findings (builder), "cpu=crunch ");
}

static char *
list_findings_of_server (StkBuilder *builder)
{
  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "130");
  return list_findings (builder);
}

static void
test_idle_waits (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (EVERYTHING, 1000 * MS);

  fixture_spend (builder, MAIN, "main;wait_for_signal", STK_STATE_SLEEP, 0, 1000 * MS);
  fixture_spend (builder, WORKER, "run;+crunch", STK_STATE_RUNNING, 0, 400 * MS);
  fixture_spend (builder, WORKER, "run;save;fsync@libc.so.6", STK_STATE_DISK, 400 * MS, 600 * MS);
  fixture_spend (builder, WORKER, "run;wait_for_job", STK_STATE_POLL, 600 * MS, 1000 * MS);
  fixture_spend (builder, HELPER, "run;wait_for_job", STK_STATE_POLL, 0, 1000 * MS);
  assert_takes (list_findings_of_server (builder), "cpu=crunch wait=save ");
}

static void
test_picked_thread (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (EVERYTHING, 1000 * MS);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GPtrArray) findings = NULL;

  fixture_spend (builder, MAIN, "main;crunch", STK_STATE_RUNNING, 0, 1000 * MS);
  fixture_spend (builder, WORKER, "run;beat", STK_STATE_SLEEP, 0, 1000 * MS);
  assert_takes (list_findings (builder), "cpu=crunch ");

  profile = stk_builder_snapshot (builder);
  stk_selection_set_threads (selection, &(StkThreadId){ WORKER }, 1);
  findings = stk_findings_new (profile, selection, NULL, NULL);
  g_assert_cmpuint (findings->len, ==, 1);
  g_assert_cmpstr (((StkFinding *) findings->pdata[0])->name, ==, "beat");
  g_assert_cmpint (((StkFinding *) findings->pdata[0])->cost, ==, 1000 * MS);
}

static void
test_one_cause (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (EVERYTHING, 1000 * MS);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "index_lock", 0);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GPtrArray) findings = NULL;
  const StkFinding *finding;

  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "130");
  fixture_wait (builder, (StkWait){ .lock = lock, .thread = WORKER }, "run;look_up", 0, 900 * MS);
  fixture_spend (builder, WORKER, "run;look_up", STK_STATE_LOCK, 0, 900 * MS);
  fixture_blame (builder, lock, HELPER, "run;rebuild", 0, 900 * MS);
  fixture_spend (builder, HELPER, "run;rebuild;malloc@libc.so.6", STK_STATE_RUNNING, 0, 900 * MS);
  stk_builder_add_churn (builder, &(StkChurn){ 0, 900 * MS, 800000, 100000, 100000, 50,
                                               fixture_stack (builder, "run;rebuild"), HELPER });
  profile = stk_builder_snapshot (builder);
  findings = stk_findings_new (profile, all, NULL, NULL);

  g_assert_cmpuint (findings->len, ==, 1);
  finding = findings->pdata[0];
  g_assert_cmpstr (finding->name, ==, "rebuild");
  stk_assert_contains (finding->text, "index_lock");
  stk_assert_contains (finding->text, "100,000 blocks");
}

/* With no times to judge by, waiting and blocks stand for themselves. */
static void
test_heap_and_locks (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (
      STK_DATA_HEAP | STK_DATA_HEAP_THREADS | STK_DATA_LOCKS | STK_DATA_BLAME, 1000 * MS);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "index_lock", 0);

  fixture_wait (builder, (StkWait){ .lock = lock, .thread = WORKER }, "run;look_up", 0, 900 * MS);
  fixture_blame (builder, lock, HELPER, "run;rebuild", 0, 900 * MS);
  fixture_allocate (builder, MAIN, "main;load_table", 0, 1 << 30);
  for (int i = 0; i < 200; i++)
    {
      fixture_allocate (builder, WORKER, "run;remember", MS * 5 * i, 1000);
      fixture_free (builder, HELPER, "run", MS * 5 * i + 1,
                    fixture_allocate (builder, WORKER, "run;send", MS * 5 * i, 8));
    }
  stk_builder_add_churn (builder, &(StkChurn){ 0, 1000 * MS, 32000000, 4000000, 4000000, 50,
                                               fixture_stack (builder, "run;split"), WORKER });
  assert_takes (list_findings (builder), "lock=rebuild churn=split leak=remember ");
}

/* In an hour, "remember" would take 720 MB. */
static void
test_saved_stretch (void)
{
  for (int is_large = 0; is_large < 2; is_large++)
    {
      g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_HEAP, 1000 * MS);

      stk_builder_set_property (builder, STK_PROPERTY_STOPPED, "yes");
      stk_builder_edit_process (builder, 1)->peak_rss_bytes = is_large ? 1000000000 : 500000000;
      for (int i = 0; i < 200; i++)
        fixture_allocate (builder, MAIN, "main;load_table", 0, 1000);
      for (int i = 0; i < 200; i++)
        fixture_allocate (builder, WORKER, "run;remember", MS * 5 * i, 1000);
      assert_takes (list_findings (builder), is_large ? "" : "leak=remember ");
    }
}

static void
test_healthy_program (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (EVERYTHING, 1000 * MS);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "lock", 0);

  for (int i = 0; i < 20; i++)
    {
      g_autofree char *stack = g_strdup_printf ("main;step%d", i);

      fixture_spend (builder, MAIN, stack, STK_STATE_RUNNING, MS * 50 * i, MS * 50 * (i + 1));
      fixture_free (builder, MAIN, stack, MS * 50 * (i + 1),
                    fixture_allocate (builder, MAIN, stack, MS * 50 * i, 64));
    }
  fixture_allocate (builder, MAIN, "main;load_table", 0, 1 << 30);
  fixture_wait (builder, (StkWait){ .lock = lock, .thread = WORKER }, "run", 0, MS);
  fixture_spend (builder, WORKER, "run;wait_for_job", STK_STATE_CONDITION, MS, 1000 * MS);
  assert_takes (list_findings (builder), "");
}

static void
test_quality (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_CPU | STK_DATA_SAMPLES, 1000 * MS);
  StkFrameId unnamed = stk_builder_intern_frame (
      builder, stk_builder_intern_module (builder, "/opt/libx.so", NULL, 0), 64);
  g_autoptr (GString) kinds = g_string_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GPtrArray) notes = NULL;

  stk_builder_add_sample (
      builder,
      &(StkSample){ 0, 0, 900 * MS, stk_builder_intern_stack (builder, 0, unnamed), MAIN, 900 });
  stk_builder_add_notice (builder, "no-perf", "Text", "Remedy");
  stk_builder_get_info (builder)->lost_samples = 100;
  stk_builder_get_info (builder)->cut_stacks = 90;
  profile = stk_builder_snapshot (builder);

  notes = stk_quality_notes_new (profile, NULL, NULL);
  for (guint i = 0; i < notes->len; i++)
    g_string_append_printf (kinds, "%s ", ((StkQualityNote *) notes->pdata[i])->kind);
  g_assert_cmpstr (kinds->str, ==, "no-perf lost-samples cut-stacks no-symbols ");
  stk_assert_contains (((StkQualityNote *) notes->pdata[1])->text, "10 %");
  stk_assert_contains (((StkQualityNote *) notes->pdata[3])->text, "libx.so");
}

void
add_finding_tests (void)
{
  g_test_add_func ("/findings/own-code", test_own_code);
  g_test_add_func ("/findings/unnamed-code-yields", test_unnamed_code_yields);
  g_test_add_func ("/findings/busy-machine", test_busy_machine);
  g_test_add_func ("/findings/idle-cpus", test_idle_cpus);
  g_test_add_func ("/findings/saved-stretch", test_saved_stretch);
  g_test_add_func ("/findings/idle-waits", test_idle_waits);
  g_test_add_func ("/findings/picked-thread", test_picked_thread);
  g_test_add_func ("/findings/one-cause", test_one_cause);
  g_test_add_func ("/findings/heap-and-locks", test_heap_and_locks);
  g_test_add_func ("/findings/healthy-program", test_healthy_program);
  g_test_add_func ("/findings/quality", test_quality);
}
