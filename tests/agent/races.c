/* Runs the parts that take no lock under ThreadSanitizer: the live set, and both ends of the rings.
 *
 * Threads trade made-up addresses as an allocator's users would, so that each is reused at once.
 * The reader checks that every slot alternates between an allocation and a free of the same
 * address.
 */
#include "agent/heap/live-set.h"
#include "agent/stack-memo.h"
#include "record/sources/agent/reader.h"

#define N_THREADS 6
#define N_LIVES 8
#define N_STEPS 1000
#define N_ADDRESSES 40

typedef struct
{
  StkMessage header;
  uint64_t address;
} Event;

StkAgent stk_agent;
STK_THREAD_LOCAL StkAgentThread stk_agent_thread;

enum
{
  UNUSED,
  LIVE,
  BUSY
};

static atomic_int states[N_ADDRESSES];
static atomic_int n_running = N_THREADS;
static atomic_long n_sent;
static long n_received;
static long n_closed;

bool
stk_agent_check_recorder (void)
{
  return true;
}

void
stk_stack_memo_free (StkStackMemo *self)
{
  g_assert_not_reached ();
}

void
stk_agent_count_loss (void)
{
  g_assert_not_reached ();
}

static void
send_event (StkWriter *writer, uint16_t kind, StkLiveBlock block, uintptr_t address)
{
  Event *event = stk_writer_begin (writer, kind, block.slot, sizeof *event);

  g_assert_nonnull (block.place);
  event->address = address;
  stk_writer_send (writer, &event->header);
  atomic_fetch_add_explicit (&n_sent, 1, memory_order_relaxed);
}

static void
step (StkWriter *writer, int index)
{
  /* All in a few lines, so that buckets overflow and counts are shared. */
  uintptr_t address = 0x10000 + 4 * index;
  int state = atomic_exchange (&states[index], BUSY);
  StkLiveBlock block;

  if (state == BUSY)
    return;

  block = stk_live_find (address, 0);
  if (state == UNUSED)
    {
      g_assert_null (block.place);
      send_event (writer, STK_MESSAGE_ALLOCATION, stk_live_add (address, 0, 1), address);
    }
  else
    {
      g_assert_true (stk_live_may_contain ((void *) address));
      send_event (writer, STK_MESSAGE_FREE, block, address);
      stk_live_remove (block);
    }
  states[index] = state == UNUSED ? LIVE : UNUSED;
}

static gpointer
write_events (gpointer seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (GPOINTER_TO_UINT (seed));
  StkWriter writer = { 0 };

  for (int life = 0; life < N_LIVES; life++)
    {
      writer.frames = stk_scratch_take ();
      writer.frames[0] = life;
      for (int i = 0; i < N_STEPS; i++)
        step (&writer, g_rand_int_range (random, 0, N_ADDRESSES));
      stk_writer_close (&writer);
    }
  n_running--;
  return NULL;
}

static gpointer
on_open (gpointer user_data, const StkRingOwner *owner)
{
  return NULL;
}

static void
on_message (gpointer user_data, gpointer ring_data, const StkMessage *message)
{
  gpointer address = (gpointer) ((const Event *) message)->address;
  gpointer slot = GUINT_TO_POINTER (message->value);
  gboolean is_free = message->kind == STK_MESSAGE_FREE;

  g_assert_true (g_hash_table_lookup (user_data, slot) == (is_free ? address : NULL));
  g_hash_table_insert (user_data, slot, is_free ? NULL : address);
  n_received++;
}

static void
on_close (gpointer user_data, gpointer ring_data)
{
  n_closed++;
}

static void
test_races (void)
{
  static const StkRingHandlers handlers = { on_open, on_message, on_close };
  g_autoptr (GHashTable) slots = g_hash_table_new (NULL, NULL);
  StkRegion *region = stk_agent.region = stk_agent_map (sizeof *region);
  g_autoptr (StkRingReader) reader =
      stk_ring_reader_new (region, &stk_agent.clock, &handlers, slots);
  pthread_t threads[N_THREADS];
  gboolean is_last;

  for (guint i = 0; i < N_THREADS; i++)
    g_assert_cmpint (pthread_create (&threads[i], NULL, write_events, GUINT_TO_POINTER (i)), ==, 0);
  do
    {
      is_last = n_running == 0;
      stk_ring_reader_begin_round (reader);
      stk_ring_reader_read (reader, G_MAXUINT);
    }
  while (!is_last);
  for (guint i = 0; i < N_THREADS; i++)
    pthread_join (threads[i], NULL);

  g_assert_cmpint (n_received, ==, n_sent);
  g_assert_cmpint (n_closed, ==, N_THREADS * N_LIVES);
  for (gsize i = 0; i < G_N_ELEMENTS (region->taken_chunks); i++)
    g_assert_cmpuint (region->taken_chunks[i], ==, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/races/live-set-and-rings", test_races);
  return g_test_run ();
}
