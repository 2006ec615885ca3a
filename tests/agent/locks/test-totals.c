#include "locks-test.h"

#include "record/sources/kernel-locks/pairing.h"

#define ON_HEAP 0x10000

typedef struct
{
  StkBuilder *builder;
  StkLockQuota quota;
  StkLockTotals *totals;
} Fixture;

static void
name_lock (gpointer builder, StkLock *lock, gint64 time_ns)
{
  g_autofree char *name = g_strdup_printf ("lock%u", (guint) lock->address);

  if (lock->address != ON_HEAP)
    lock->symbol = stk_builder_intern (builder, name);
}

static void
set_up (Fixture *self, guint capacity)
{
  self->builder = stk_builder_new ();
  stk_lock_quota_init (&self->quota, capacity);
  self->totals = stk_lock_totals_new (self->builder, &self->quota, name_lock, self->builder);
}

static StkProfile *
finish (Fixture *self)
{
  g_autoptr (StkBuilder) builder = self->builder;
  StkProfile *profile;

  stk_lock_totals_close (self->totals);
  stk_lock_quota_report (&self->quota, builder);
  profile = stk_builder_snapshot (builder);
  check_locks (profile);
  return profile;
}

static StkStackId
get_stack (Fixture *self, const char *name)
{
  return stk_builder_intern_stack (self->builder, 0,
                                   stk_builder_intern_pseudo_frame (self->builder, name));
}

static StkLockEntry *
add_wait (Fixture *self, guint64 address, StkLockType type, gint64 wait_ns)
{
  StkLockEntry *entry =
      stk_lock_totals_open (self->totals, &(StkLock){ .address = address, .type = type });

  stk_lock_totals_add_wait (
      self->totals, entry,
      &(StkWait){ 0, wait_ns, wait_ns, wait_ns, 1, .stack = get_stack (self, "waiter") });
  return entry;
}

static void
add_claim (Fixture *self, StkLockEntry *entry, const char *holder, gint64 wait_ns, guint64 ticket)
{
  stk_lock_totals_add_claim (self->totals, entry,
                             &(StkBlame){ .wait_ns = wait_ns, .stack = get_stack (self, holder) },
                             ticket);
}

static void
test_blame_adds_up (void)
{
  g_autoptr (StkProfile) profile = NULL;
  StkLockEntry *entry;
  Fixture fixture;

  set_up (&fixture, 0);
  entry = add_wait (&fixture, 1, STK_LOCK_MUTEX, 1000);
  add_claim (&fixture, entry, "first", 500, 10);
  stk_lock_totals_add_delay (fixture.totals, entry, 10, 1000, 30);
  stk_lock_totals_add_delay (fixture.totals, entry, 20, 1000, 7);
  stk_lock_totals_flush (fixture.totals);
  add_claim (&fixture, entry, "second", 200, 20);
  add_claim (&fixture, add_wait (&fixture, 2, STK_LOCK_MUTEX, 100), "greedy", 5000, 30);
  profile = finish (&fixture);

  g_assert_cmpint (add_up (profile, 1, "first").blame_ns, ==, 530);
  g_assert_cmpint (add_up (profile, 1, "second").blame_ns, ==, 207);
  g_assert_cmpint (add_up (profile, 1, STK_NAME_UNKNOWN).blame_ns, ==, 263);
  g_assert_cmpint (add_up (profile, 2, "greedy").blame_ns, ==, 100);
}

static void
test_readers_keep_out_only_writers (void)
{
  g_autoptr (StkProfile) profile = NULL;
  gint64 blame_ns[2][STK_N_WAIT_EVENTS] = { 0 };
  StkLockEntry *entry;
  Fixture fixture;

  set_up (&fixture, 0);
  entry = add_wait (&fixture, 1, STK_LOCK_RWLOCK, 1000);
  stk_lock_totals_add_wait (fixture.totals, entry,
                            &(StkWait){ 0, 300, 300, 300, 1,
                                        .stack = get_stack (&fixture, "waiter"),
                                        .event = STK_WAIT_SLEEP_SHARED });
  add_claim (&fixture, entry, "writer", 400, 10);
  stk_lock_totals_add_claim (fixture.totals, entry,
                             &(StkBlame){ .wait_ns = 900,
                                          .stack = get_stack (&fixture, "reader"),
                                          .event = STK_WAIT_SLEEP_SHARED },
                             20);
  profile = finish (&fixture);

  for (const StkBlame *row = profile->blames; row < profile->blames + profile->n_blames; row++)
    blame_ns[stack_has (profile, row->stack, "reader")][row->event] += row->wait_ns;
  g_assert_cmpint (blame_ns[TRUE][STK_WAIT_SLEEP_EXCLUSIVE], ==, 900);
  g_assert_cmpint (blame_ns[TRUE][STK_WAIT_SLEEP_SHARED], ==, 0);
  g_assert_cmpint (blame_ns[FALSE][STK_WAIT_SLEEP_EXCLUSIVE], ==, 100);
  g_assert_cmpint (blame_ns[FALSE][STK_WAIT_SLEEP_SHARED], ==, 300);
}

static void
test_merging (void)
{
  g_autoptr (StkProfile) profile = NULL;
  Fixture fixture;
  Totals totals;

  set_up (&fixture, 0);
  for (int i = 1; i <= 100000; i++)
    add_wait (&fixture, 1, STK_LOCK_MUTEX, i);
  profile = finish (&fixture);

  totals = add_up (profile, 1, NULL);
  g_assert_cmpint (totals.count, ==, 100000);
  g_assert_cmpint (totals.wait_ns, ==, 5000050000);
  g_assert_cmpint (totals.longest_ns, ==, 100000);
  g_assert_cmpuint (profile->n_waits, <, 1000);
}

static void
test_overflow (void)
{
  g_autoptr (StkProfile) profile = NULL;
  Fixture fixture;

  set_up (&fixture, 10);
  for (int i = 0; i < 15; i++)
    add_wait (&fixture, 100 + i, STK_LOCK_CONDITION, 1);
  for (int i = 0; i < 24; i++)
    add_wait (&fixture, i % 12, STK_LOCK_MUTEX, 1);
  profile = finish (&fixture);

  g_assert_cmpuint (profile->n_locks, ==, 1 + 11 + 11);
  g_assert_cmpint (add_up (profile, find_lock (profile, "lock9"), NULL).count, ==, 2);
  g_assert_cmpint (add_up (profile, find_lock (profile, STK_NAME_OTHER_LOCKS), NULL).count, ==, 5);
  g_assert_cmpint (add_up (profile, profile->n_locks - 1, "waiter").count, ==, 4);
  stk_assert_contains (profile->strings[profile->notices[profile->n_notices - 1].text], " 9 waits");
}

static void
test_destroyed_locks_make_room (void)
{
  g_autoptr (StkProfile) profile = NULL;
  Fixture fixture;

  set_up (&fixture, 10);
  for (int i = 0; i < 30; i++)
    {
      StkLockEntry *entry = add_wait (&fixture, 100 + i, STK_LOCK_MUTEX, 1);

      stk_lock_totals_note_destroyed (fixture.totals, 100 + i);
      add_claim (&fixture, entry, "late holder", 1, 1);
    }
  for (int i = 0; i < 11; i++)
    add_wait (&fixture, i, STK_LOCK_MUTEX, 1);
  profile = finish (&fixture);

  g_assert_cmpuint (profile->n_locks, ==, 1 + 30 + 10 + 1);
  g_assert_cmpint (add_up (profile, find_lock (profile, "lock129"), "late holder").blame_ns, ==, 1);
  g_assert_cmpint (add_up (profile, find_lock (profile, STK_NAME_OTHER_LOCKS), NULL).count, ==, 1);
  g_assert_cmpuint (fixture.quota.n_pairs[FALSE], ==, 0);
}

/* As with a condition variable in each request's promise. */
static void
test_short_lived_locks (void)
{
  g_autoptr (StkProfile) profile = NULL;
  Fixture fixture;

  set_up (&fixture, 0);
  for (int i = 0; i < 100; i++)
    {
      StkStackId stack = get_stack (&fixture, i < 90 ? "serve" : "shut_down");
      StkLock lock = { ON_HEAP, .type = STK_LOCK_CONDITION, .first_wait = stack };

      stk_lock_totals_add_wait (fixture.totals, stk_lock_totals_open (fixture.totals, &lock),
                                &(StkWait){ .count = 1, .stack = stack });
      stk_lock_totals_note_destroyed (fixture.totals, ON_HEAP);
    }
  profile = finish (&fixture);

  g_assert_cmpuint (profile->n_locks, ==, 1 + 2);
  g_assert_cmpint (add_up (profile, 1, "serve").count, ==, 90);
}

static void
test_kernel_pairing (void)
{
  enum
  {
    END = -1,
    LOSS = -2
  };
  static const struct
  {
    int time_ns, address, tid, cpu, flags;
  } events[] = {
    { 5, 9, 7, 0, END },
    { 6, 9, 7, 0, 0 },
    { 7, 0, 0, 0, LOSS },
    { 8, 9, 7, 0, END },
    { 10, 1, 7, 0, STK_CONTENTION_MUTEX | STK_CONTENTION_SPIN },
    { 12, 2, 7, 0, STK_CONTENTION_SPIN },
    { 15, 2, 7, 0, END },
    { 20, 1, 7, 0, STK_CONTENTION_MUTEX },
    { 30, 1, 7, 1, STK_CONTENTION_MUTEX | STK_CONTENTION_SPIN },
    { 40, 1, 7, 1, END },
    { 50, 3, 0, 0, STK_CONTENTION_SPIN | STK_CONTENTION_WRITE },
    { 51, 3, 0, 1, STK_CONTENTION_SPIN | STK_CONTENTION_WRITE },
    { 55, 3, 0, 0, END },
    { 58, 3, 0, 1, END },
    { 60, 4, 8, 0, STK_CONTENTION_READ },
    { 61, 5, 9, 0, STK_CONTENTION_SPIN },
  };
  static const struct
  {
    const char *name, *kind;
    int count, wait_ns;
    StkWaitEvent event;
  } expected[] = {
    { "lock2", "spinlock", 1, 3, STK_WAIT_SPIN },
    { "lock1", "mutex", 1, 30, STK_WAIT_SLEEP_EXCLUSIVE },
    { "lock3", "rwlock", 2, 12, STK_WAIT_SPIN },
    { "lock4", "rwsem", 1, 40, STK_WAIT_SLEEP_SHARED },
  };
  g_autoptr (StkProfile) profile = NULL;
  StkPairing *pairing;
  StkThreadId thread;
  Fixture fixture;

  set_up (&fixture, 0);
  thread = stk_builder_add_thread (fixture.builder, 0, 7, "task", 0);
  pairing = stk_pairing_new (fixture.builder, fixture.totals);
  for (guint i = 0; i < G_N_ELEMENTS (events); i++)
    {
      StkContentionEvent event = { events[i].time_ns, events[i].address, events[i].tid,
                                   events[i].cpu,     events[i].flags,   thread };

      if (events[i].flags == LOSS)
        stk_pairing_forget (pairing);
      else
        (events[i].flags == END ? stk_pairing_end : stk_pairing_begin) (pairing, &event);
    }
  stk_pairing_finish (pairing, 100);
  stk_pairing_free (pairing);
  profile = finish (&fixture);

  g_assert_cmpuint (profile->n_locks, ==, 1 + G_N_ELEMENTS (expected));
  for (const StkWait *row = profile->waits; row < profile->waits + profile->n_waits; row++)
    {
      guint i = row->lock - 1;

      g_assert_cmpuint (row->lock, ==, find_lock (profile, expected[i].name));
      g_assert_cmpstr (profile->strings[profile->locks[row->lock].kind], ==, expected[i].kind);
      g_assert_cmpint (add_up (profile, row->lock, NULL).count, ==, expected[i].count);
      g_assert_cmpint (add_up (profile, row->lock, NULL).wait_ns, ==, expected[i].wait_ns);
      g_assert_cmpuint (row->event, ==, expected[i].event);
      g_assert_cmpuint (row->flags, ==, i == 3 ? STK_WAIT_UNFINISHED : 0);
    }
}

void
add_totals_tests (void)
{
  g_test_add_func ("/locks/totals/blame-adds-up", test_blame_adds_up);
  g_test_add_func ("/locks/totals/readers-keep-out-only-writers",
                   test_readers_keep_out_only_writers);
  g_test_add_func ("/locks/totals/merging", test_merging);
  g_test_add_func ("/locks/totals/overflow", test_overflow);
  g_test_add_func ("/locks/totals/destroyed-locks-make-room", test_destroyed_locks_make_room);
  g_test_add_func ("/locks/totals/short-lived-locks", test_short_lived_locks);
  g_test_add_func ("/locks/kernel/pairing", test_kernel_pairing);
}
