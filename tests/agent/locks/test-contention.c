#include "locks-test.h"

#include "agent/locks/contention.h"
#include "agent/runtime/runtime.h"

#define N_WAITERS 3
#define SECOND_NS 1000000000

StkAgent stk_agent;
_Atomic uint32_t stk_agent_extra_stack_cost;
STK_THREAD_LOCAL StkAgentThread stk_agent_thread;

static guint64 now_ns = G_GUINT64_CONSTANT (1) << 55;

int
read_simulated_clock (clockid_t clock_id, struct timespec *tp)
{
  *tp = (struct timespec){ now_ns / SECOND_NS, now_ns % SECOND_NS };
  return 0;
}

void
stk_agent_wipe (void *pages, size_t size)
{
  memset (pages, 0, size);
}

/* Holds last 3 µs, 1 µs and now and then 1 ms, so the lock is hot. */
static void
test_sampled_holders (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  StkContention *contention = stk_contention_ensure (&now_ns, STK_SYNC_MUTEX);
  const int mean_ns[] = { 3000, 1000, 1000000 };
  guint64 caused_ns[G_N_ELEMENTS (mean_ns)] = { 0 };
  guint64 claimed_ns[G_N_ELEMENTS (mean_ns)] = { 0 };
  guint n_claims = 0;

  stk_contention_join (contention, N_WAITERS, now_ns);
  for (int i = 1; i <= 1000000; i++)
    {
      int holder = i % 2000 == 0 ? 2 : i % 2;
      guint64 held_ns = g_rand_int_range (rand, mean_ns[holder] / 2, mean_ns[holder] * 3 / 2);
      StkClaim claim;

      now_ns += held_ns;
      claim = stk_contention_claim (contention);
      caused_ns[holder] += N_WAITERS * held_ns;
      claimed_ns[holder] += claim.wait_ns;
      n_claims += claim.wait_ns != 0;
    }

  for (guint i = 0; i < G_N_ELEMENTS (mean_ns); i++)
    stk_assert_within_percent (claimed_ns[i], caused_ns[i], 3);
  g_assert_cmpuint (n_claims, <, 50000);
  stk_contention_forget_all ();
}

/* One reader stays throughout, and others come and go: each has half of the time that it is there.
 */
static void
test_sampled_readers (void)
{
  StkContention *contention = stk_contention_ensure (&now_ns, STK_SYNC_RWLOCK);
  guint64 visitors_ns = 0;

  stk_contention_join (contention, 1, now_ns);
  for (int i = 0; i < 1000000; i++)
    {
      guint64 first_share_ns;

      now_ns += 1000;
      first_share_ns = stk_contention_add_reader (contention, 2);
      now_ns += 2000;
      visitors_ns += stk_contention_claim_as_reader (contention, 2, first_share_ns).wait_ns;
    }

  stk_assert_within_percent (visitors_ns, SECOND_NS, 3);
  stk_assert_within_percent (stk_contention_claim_as_reader (contention, 1, 0).wait_ns,
                             2.0 * SECOND_NS, 3);
  stk_contention_forget_all ();
}

static void
test_many_locks (void)
{
  StkContention *waited_for = stk_contention_ensure (&now_ns, STK_SYNC_MUTEX);

  stk_contention_join (waited_for, 1, now_ns);
  for (gsize i = 1; i <= 100000; i++)
    {
      StkContention *contention = stk_contention_ensure (GSIZE_TO_POINTER (i * 40), STK_SYNC_MUTEX);

      stk_contention_join (contention, 1, now_ns);
      now_ns += 10;
      stk_contention_leave (contention, now_ns);
      if (i % 2 == 0)
        g_assert_cmpuint (stk_contention_claim (contention).wait_ns, ==, 10);
    }

  g_assert_true (stk_contention_find (&now_ns) == waited_for);
  g_assert_cmpuint (stk_contention_claim (waited_for).wait_ns, ==, 1000000);
  stk_contention_forget_all ();
}

void
add_contention_tests (void)
{
  g_test_add_func ("/locks/contention/sampled-holders", test_sampled_holders);
  g_test_add_func ("/locks/contention/sampled-readers", test_sampled_readers);
  g_test_add_func ("/locks/contention/many-locks", test_many_locks);
}
