#include "analysis/locks/locks.h"
#include "analysis/tests.h"

#define LOCKS (STK_DATA_LOCKS | STK_DATA_BLAME)

static StkLockReport *
report_all (StkBuilder *builder)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  return stk_lock_report_new (profile, all, NULL, NULL);
}

static void
test_waiters_and_holders (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (LOCKS, 1000);
  StkLockId mutex = fixture_lock (builder, STK_LOCK_MUTEX, "server", 0x28);
  StkLockId condition = fixture_lock (builder, STK_LOCK_CONDITION, "ready", 0);
  g_autoptr (StkLockReport) report = NULL;
  const StkLockCost *cost;
  const StkLockSite *holders;

  fixture_wait (builder, (StkWait){ .lock = mutex, .thread = WORKER },
                "run;push:3;+std::mutex::lock()", 0, 100);
  fixture_wait (builder, (StkWait){ .lock = mutex, .thread = WORKER }, "run;push:7", 200, 220);
  fixture_wait (builder, (StkWait){ .lock = mutex, .thread = HELPER }, "run;pop", 300, 310);
  fixture_wait (builder, (StkWait){ .lock = condition, .thread = HELPER }, "run;idle", 400, 900);
  fixture_blame (builder, mutex, MAIN, "main;rebuild", 0, 100);
  report = report_all (builder);

  g_assert_cmpint (fixture_total (report->profile, NULL, STK_METRIC_LOCK_WAIT), ==, 130);
  g_assert_cmpint (fixture_total (report->profile, NULL, STK_METRIC_LOCK_COUNT), ==, 3);
  g_assert_true (report->wait_ns == 130 && report->locks->len == 2);
  g_assert_true (((StkLockCost *) report->locks->pdata[1])->is_idle);

  cost = report->locks->pdata[0];
  holders = (const StkLockSite *) cost->holders->data;
  g_assert_cmpstr (cost->name, ==, "server+28");
  g_assert_true (cost->count == 3 && cost->max_ns == 100 && cost->waits.counts[7] == 1);
  assert_function (report->profile, g_array_index (cost->callers, StkLockSite, 0).function, "push");
  g_assert_cmpint (g_array_index (cost->callers, StkLockSite, 0).wait_ns, ==, 120);
  assert_function (report->profile, holders[0].function, "rebuild");
  assert_function (report->profile, holders[1].function, "[unknown]");
  g_assert_true (holders[0].wait_ns == 100 && holders[1].wait_ns == 30);
}

static void
test_readers_and_writers (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (LOCKS, 1000);
  StkLockId lock = fixture_lock (builder, STK_LOCK_RWLOCK, "table", 0);
  g_autoptr (StkLockReport) report = NULL;

  fixture_wait (builder, (StkWait){ .lock = lock, .thread = MAIN }, "put", 0, 100);
  fixture_blame (builder, lock, WORKER, "get", 0, 100);
  fixture_wait (builder,
                (StkWait){ .lock = lock, .thread = WORKER, .event = STK_WAIT_SLEEP_SHARED }, "get",
                200, 210);
  stk_builder_add_blame (builder, &(StkBlame){ 200, 10, 10, lock, fixture_stack (builder, "put"),
                                               MAIN, STK_WAIT_SLEEP_SHARED });
  report = report_all (builder);

  for (guint i = 0; i < 2; i++)
    {
      const GArray *holders = ((StkLockCost *) report->locks->pdata[i])->holders;

      g_assert_cmpuint (holders->len, ==, 1);
      assert_function (report->profile, g_array_index (holders, StkLockSite, 0).function,
                       i == 0 ? "get" : "put");
    }
}

static void
test_names (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (LOCKS, 1000);
  StkStackId wait = fixture_stack (builder, "main;use_queue");
  StkLockId made = stk_builder_add_lock (
      builder,
      &(StkLock){ .origin = fixture_stack (builder, "main;new_queue"), .first_wait = wait });
  StkLockId used =
      stk_builder_add_lock (builder, &(StkLock){ .type = STK_LOCK_RWLOCK, .first_wait = wait });
  StkLockId bare = stk_builder_add_lock (builder, &(StkLock){ .address = 0xbeef });
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);

  assert_takes (stk_lock_describe (profile, made), "mutex created in new_queue");
  assert_takes (stk_lock_describe (profile, used), "rwlock used in use_queue");
  assert_takes (stk_lock_describe (profile, bare), "mutex 0xbeef");
}

static void
test_deadlock (gconstpointer data)
{
  guint32 flags = GPOINTER_TO_UINT (data);
  g_autoptr (StkBuilder) builder = fixture_new (LOCKS, 1000);
  StkLockId a = fixture_lock (builder, STK_LOCK_MUTEX, "a", 0);
  StkLockId b = fixture_lock (builder, STK_LOCK_MUTEX, "b", 0);
  g_autoptr (StkLockReport) report = NULL;
  const StkOpenWait *waits;

  fixture_wait (
      builder,
      (StkWait){ .lock = a, .thread = MAIN, .holder = HELPER, .flags = STK_WAIT_UNFINISHED },
      "bystander", 5, 1000);
  fixture_wait (
      builder,
      (StkWait){ .lock = a, .thread = WORKER, .holder = HELPER, .flags = STK_WAIT_UNFINISHED },
      "forward", 0, 1000);
  fixture_wait (
      builder,
      (StkWait){ .lock = b, .thread = HELPER, .holder = WORKER, .flags = STK_WAIT_UNFINISHED },
      "backward", 0, 500);
  fixture_wait (builder, (StkWait){ .lock = b, .thread = HELPER, .holder = WORKER, .flags = flags },
                "backward", 500, 1000);
  report = report_all (builder);
  waits = (const StkOpenWait *) report->open_waits->data;

  g_assert_cmpuint (report->open_waits->len, ==, flags != 0 ? 3 : 2);
  g_assert_cmpuint (report->n_cycles, ==, flags == STK_WAIT_UNFINISHED);
  if (report->n_cycles == 0)
    return;
  g_assert_true (waits[0].cycle == 1 && waits[1].cycle == 1 && waits[2].cycle == 0);
  assert_takes (stk_open_wait_describe (report->profile, &waits[1]),
                "worker (101) waits in forward for a, held by helper (102)");
}

void
add_lock_tests (void)
{
  g_test_add_func ("/locks/waiters-and-holders", test_waiters_and_holders);
  g_test_add_func ("/locks/readers-and-writers", test_readers_and_writers);
  g_test_add_func ("/locks/names", test_names);
  g_test_add_data_func ("/locks/deadlock", GUINT_TO_POINTER (STK_WAIT_UNFINISHED), test_deadlock);
  g_test_add_data_func ("/locks/timed-wait-is-no-deadlock",
                        GUINT_TO_POINTER (STK_WAIT_UNFINISHED | STK_WAIT_TIMED), test_deadlock);
  g_test_add_data_func ("/locks/finished-wait-is-no-deadlock", NULL, test_deadlock);
}
