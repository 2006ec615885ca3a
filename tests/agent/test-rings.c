/* The agent against the bare reader of its rings. */
#include "record/sources/agent/reader.h"
#include "record/sources/agent/region.h"
#include "support/support.h"

typedef struct
{
  StkRegionOwner *owner;
  StkRingReader *reader;
  GString *log;
} Fixture;

static gpointer
on_open (gpointer user_data, const StkRingOwner *owner)
{
  return NULL;
}

static void
on_message (gpointer user_data, gpointer ring_data, const StkMessage *message)
{
  Fixture *self = user_data;

  if (message->kind == STK_MESSAGE_EXECUTED)
    g_string_append_printf (self->log, "%s ", ((const StkTextMessage *) message)->text);
}

static void
on_close (gpointer user_data, gpointer ring_data)
{
}

static void
set_up (Fixture *self, gconstpointer data)
{
  static const StkRingHandlers handlers = { on_open, on_message, on_close };

  self->owner = stk_region_owner_new (NULL);
  self->reader = stk_ring_reader_new (stk_region_owner_get_region (self->owner),
                                      stk_region_owner_get_clock (self->owner), &handlers, self);
  self->log = g_string_new (NULL);
}

static void
tear_down (Fixture *self, gconstpointer data)
{
  stk_ring_reader_free (self->reader);
  stk_region_owner_free (self->owner);
  g_string_free (self->log, TRUE);
}

static void
read_round (Fixture *self)
{
  stk_ring_reader_begin_round (self->reader);
  g_assert_true (stk_ring_reader_read (self->reader, G_MAXUINT));
}

static StkRun *
run_with_agent (Fixture *self, const char *script)
{
  g_autofree char *address = stk_region_owner_dup_address (self->owner);
  g_autofree char *variable = g_strconcat (STK_AGENT_VARIABLE "=", address, NULL);
  g_autofree char *preload =
      g_strconcat ("LD_PRELOAD=", stk_test_built ("src/agent/" STK_AGENT_FILE_NAME), NULL);
  StkRun *run = stk_test_run (&(StkRunOptions){ .environment = STK_ARGV (variable, preload) },
                              STK_ARGV ("sh", "-c", script));

  stk_run_assert_status (run, 0);
  g_assert_cmpstr (run->err, ==, "");
  read_round (self);
  return run;
}

static void
test_follows_children_unseen (Fixture *self, gconstpointer data)
{
  g_autoptr (StkRun) run = run_with_agent (self, "env -i A=1 env; /bin/true; exec sleep 0");

  g_assert_cmpstr (run->out, ==, "A=1\n");
  g_assert_cmpstr (self->log->str, ==, "sh env env true sleep ");
}

static void
test_stopped_recorder (Fixture *self, gconstpointer data)
{
  g_autoptr (StkRun) run = NULL;

  stk_region_owner_stop (self->owner);
  run = run_with_agent (self, "env");
  g_assert_null (strstr (run->out, STK_AGENT_FILE_NAME));
  g_assert_cmpstr (self->log->str, ==, "");
}

/* Nobody reads the rings, which the shell's blocks would fill many times. */
static void
test_stalled_recorder (Fixture *self, gconstpointer data)
{
  StkRegion *region = stk_region_owner_get_region (self->owner);
  g_autoptr (StkRun) run = NULL;

  region->features = 1U << STK_FEATURE_HEAP;
  region->patience_ms = 50;
  for (gsize i = 1; i < G_N_ELEMENTS (region->taken_chunks); i++)
    region->taken_chunks[i] = G_MAXUINT64;

  run = run_with_agent (self, "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; echo $i");
  g_assert_cmpstr (run->out, ==, "20000\n");
  g_assert_cmpuint (region->overdue_round, ==, 1);
  g_assert_cmpuint (region->n_lost_messages, >, 1000);
  g_assert_cmpuint (*stk_heap_get_unseen_time (&region->heap, 1), >, 0);
}

/* There are three rings, and a thread that waited for another would wait for ever. */
static void
test_too_many_threads (Fixture *self, gconstpointer data)
{
  StkRegion *region = stk_region_owner_get_region (self->owner);
  g_autofree char *script =
      g_strdup_printf ("exec '%s' some-threads", stk_test_built ("tests/agent/programs/scenes"));

  region->wants_threads = TRUE;
  region->patience_ms = G_MAXUINT32;
  region->n_missing_chunks = STK_N_CHUNKS - 4;
  stk_run_free (run_with_agent (self, script));
  g_assert_cmpuint (region->n_lost_messages, >, 20);
}

static guint32
draw_plausible (GRand *random)
{
  static const guint32 values[] = { 0,  0,  0,    1,    5,    16,           16,
                                    24, 64, 4064, 4080, 4088, STK_N_CHUNKS, G_MAXUINT32 };

  return values[g_rand_int_range (random, 0, G_N_ELEMENTS (values))];
}

/* Random bytes in the place of rings and messages may stop the reading, but do nothing worse. */
static void
test_damage (Fixture *self, gconstpointer data)
{
  StkRegion *region = stk_region_owner_get_region (self->owner);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (int round = 0; round < 2000; round++)
    {
      StkRing *ring = &region->rings[round % 64];
      guint16 *words = (guint16 *) region->chunks[round % 8];

      for (gsize i = 0; i < STK_CHUNK_SIZE / sizeof *words; i++)
        words[i] = draw_plausible (random);
      region->taken_rings[0] |= UINT64_C (1) << round % 64;
      ring->first_chunk = draw_plausible (random);
      ring->n_bytes = (guint64) draw_plausible (random) << g_rand_int_range (random, 0, 12);
      ring->state = g_rand_boolean (random) ? STK_RING_CLOSED : draw_plausible (random);
      read_round (self);
    }
  g_assert_cmpuint (stk_ring_reader_get_n_damaged (self->reader), >, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add ("/rings/follows-children-unseen", Fixture, NULL, set_up, test_follows_children_unseen,
              tear_down);
  g_test_add ("/rings/stopped-recorder", Fixture, NULL, set_up, test_stopped_recorder, tear_down);
  g_test_add ("/rings/stalled-recorder", Fixture, NULL, set_up, test_stalled_recorder, tear_down);
  g_test_add ("/rings/too-many-threads", Fixture, NULL, set_up, test_too_many_threads, tear_down);
  g_test_add ("/rings/damage", Fixture, NULL, set_up, test_damage, tear_down);
  return g_test_run ();
}
