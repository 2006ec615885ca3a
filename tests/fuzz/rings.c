/* The recorder's side of the agent's shared memory, with the input as the target's threads. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "protocol/target.h"
#include "protocol/timeline.h"
#include "record/session/session-private.h"
#include "record/sources/agent/dispatch.h"

#define N_RINGS 4
#define N_CHUNKS 32
#define START_NS 1000000000

/* An input is a series of steps, each followed by its bytes. */
typedef struct
{
  guint8 action;
  guint8 ring;
  guint8 n_words;
  guint8 milliseconds; /* that pass first */
} Step;

enum
{
  SEND,         /* a message, with its size and time put right */
  SEND_RAW,     /* whatever it may be */
  SET_STATUS,   /* of an open wait */
  SET_CONTROLS, /* of the heap and the sampler */
  SET_POSITION, /* the ring's n_bytes, state, first_chunk and image */
  CLOSE,
  DRAIN,
  FLUSH,
  END_PROCESSES,
  N_ACTIONS
};

typedef struct
{
  StkRegion *region;
  StkSession *session;
  StkDispatcher *dispatcher;
  guint n_chunks;
  guint chunks[N_RINGS];
  gsize offsets[N_RINGS];
} Scene;

static guint64
get_pid_namespace (void)
{
  static struct stat status;

  if (status.st_ino == 0)
    g_assert_no_errno (stat ("/proc/self/ns/pid", &status));
  return status.st_ino;
}

static guint
take_chunk (Scene *self, guint index)
{
  self->offsets[index] = 0;
  return self->chunks[index] = self->n_chunks++ % N_CHUNKS;
}

/* Two threads of one image, the image that it executes, and a child. */
static StkRing *
take_ring (Scene *self, guint index)
{
  StkRing *ring = &self->region->rings[index];

  if (ring->pid == 0)
    {
      ring->first_chunk = take_chunk (self, index);
      ring->image = MAX (index, 1);
      ring->pid_namespace = get_pid_namespace ();
      ring->pid = FUZZ_FIRST_PID + (index == 3 ? 3 : 0);
      ring->tid = ring->pid + (index == 1);
      ring->state = STK_RING_OPEN;
      self->region->taken_rings[0] |= 1U << index;
    }
  return ring;
}

static void
send_bytes (Scene *self, guint index, const guint8 *bytes, gsize size, gboolean is_raw)
{
  StkRing *ring = take_ring (self, index);
  StkMessage *at = (StkMessage *) &self->region->chunks[self->chunks[index]][self->offsets[index]];

  if (self->offsets[index] + size + sizeof *at > STK_CHUNK_SIZE)
    {
      *at = (StkMessage){ sizeof *at, STK_MESSAGE_NEXT_CHUNK, take_chunk (self, index) };
      ring->n_bytes += sizeof *at;
      at = (StkMessage *) self->region->chunks[self->chunks[index]];
    }

  memcpy (at, bytes, size);
  if (!is_raw)
    {
      at->size = size;
      at->time_ns = fuzz_world.now_ns;
    }
  if (at->kind >> 8 == STK_FEATURE_HEAP)
    at->value %= 4096; /* A high slot costs milliseconds. */
  self->offsets[index] += size;
  ring->n_bytes += size;
}

static void
take_step (Scene *self, Step step, const guint8 *bytes, gsize size)
{
  guint index = step.ring % N_RINGS;

  fuzz_world.now_ns += step.milliseconds * (gint64) 1000000;
  switch (step.action % N_ACTIONS)
    {
    case SEND:
    case SEND_RAW:
      send_bytes (self, index, bytes, size, step.action % N_ACTIONS == SEND_RAW);
      break;
    case SET_STATUS:
      memcpy (&take_ring (self, index)->locks, bytes, MIN (size, sizeof (StkLocksStatus)));
      break;
    case SET_CONTROLS:
      memcpy (&self->region->heap, bytes,
              MIN (size, offsetof (StkRegion, taken_rings) - offsetof (StkRegion, heap)));
      break;
    case SET_POSITION:
      memcpy (take_ring (self, index), bytes, MIN (size, offsetof (StkRing, pid_namespace)));
      break;
    case CLOSE:
      take_ring (self, index)->state = STK_RING_CLOSED;
      break;
    case DRAIN:
      stk_dispatcher_drain (self->dispatcher, G_MAXINT64);
      break;
    case FLUSH:
      stk_dispatcher_flush (self->dispatcher);
      break;
    default:
      fuzz_world.are_processes_gone = TRUE;
      break;
    }
}

void
fuzz_rings (const guint8 *data, gsize size)
{
  static const char *const command[] = { "fuzzed", NULL };
  static StkRegion *region;
  StkRecordOptions options = STK_RECORD_OPTIONS_INIT;
  g_autoptr (StkProfile) profile = NULL;
  Scene self = { 0 };
  Step step;

  if (region == NULL)
    region =
        mmap (NULL, sizeof *region, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset (region, 0, offsetof (StkRegion, rings[N_RINGS]));

  options.command = command;
  fuzz_world = (FuzzWorld){ START_NS };
  self.region = region;
  self.session = stk_session_new (&options);
  self.dispatcher = stk_dispatcher_new (self.session, region, &(StkClock){ 0 });
  stk_session_start_clock (self.session);

  for (gsize at = 0; at + sizeof step <= size;)
    {
      gsize length;

      memcpy (&step, data + at, sizeof step);
      at += sizeof step;
      length = MIN (step.n_words, (size - at) / 8) * 8;
      take_step (&self, step, data + at, length);
      at += length;
    }

  stk_dispatcher_finish (self.dispatcher);
  stk_dispatcher_flush (self.dispatcher);
  profile = stk_builder_snapshot (stk_session_get_builder (self.session));
  check_profile (profile);

  stk_dispatcher_free (self.dispatcher);
  stk_session_free (self.session);
  memset (region->chunks, 0, MIN (self.n_chunks, N_CHUNKS) * sizeof *region->chunks);
  fuzz_world.now_ns = 0;
}

static void
add_step (GByteArray *seed, guint action, guint ring, const guint64 *words, gsize n_words)
{
  g_byte_array_append (seed, (const guint8 *) &(Step){ action, ring, n_words, 30 }, sizeof (Step));
  g_byte_array_append (seed, (const guint8 *) words, 8 * n_words);
}

#define ADD_STEP(action, ring, ...)                                                                \
  add_step (seed, action, ring, (const guint64[]){ __VA_ARGS__ },                                  \
            sizeof ((const guint64[]){ __VA_ARGS__ }) / 8)
#define ADD_MESSAGE(ring, kind, value, ...)                                                        \
  ADD_STEP (SEND, ring, (guint64) (kind) << 16 | (guint64) (value) << 32, 0, ##__VA_ARGS__)

/* Each kind of message once. */
GBytes *
fuzz_make_rings_seed (void)
{
  const guint64 early_ns = START_NS + 1000, late_ns = START_NS + 300000000, lock = 0x5000;
  const guint64 text = 0x6300620061; /* "a", "b" and "c" */
  GByteArray *seed = g_byte_array_new ();

  ADD_MESSAGE (0, STK_MESSAGE_EXECUTED, 1, text);
  ADD_MESSAGE (0, STK_MESSAGE_HEAP_START, 0, text);
  ADD_MESSAGE (0, STK_MESSAGE_MODULE, 0, 0x1000, 0x2000, 0, 4, 0, 0, 0, 0, 0, text);
  ADD_MESSAGE (0, STK_MESSAGE_STACK, 0, 1, 0, 0x1010, 0x1020);
  ADD_MESSAGE (0, STK_MESSAGE_STACK, 0, 2, 1, 0x1030);
  ADD_MESSAGE (1, STK_MESSAGE_THREAD_START, 0);
  ADD_MESSAGE (1, STK_MESSAGE_SAMPLER_START, STK_SAMPLER_NEW_TASK, 1000, 1);
  ADD_MESSAGE (1, STK_MESSAGE_SAMPLE, 0, 1000000, 2);
  for (guint slot = 0; slot < 4; slot++)
    {
      ADD_MESSAGE (0, STK_MESSAGE_ALLOCATION, slot, 2, 100, slot % 2 * (guint64) 4096);
      ADD_MESSAGE (slot / 2, STK_MESSAGE_FREE + slot, slot, 1, 0);
    }
  ADD_MESSAGE (0, STK_MESSAGE_ALLOCATION, 0, 1, 64, 0);
  ADD_STEP (SET_STATUS, 1, early_ns, lock, 1, 2, early_ns, FUZZ_FIRST_PID, 0, 1, lock + 8);
  ADD_STEP (DRAIN, 0, 0);
  ADD_MESSAGE (0, STK_MESSAGE_CLAIM, STK_SYNC_MUTEX, lock, 1, 2, early_ns, late_ns, 1000);
  ADD_MESSAGE (1, STK_MESSAGE_WAIT, 0, lock, 1, 2, early_ns, FUZZ_FIRST_PID, late_ns, 10, late_ns);
  ADD_MESSAGE (0, STK_MESSAGE_LOCK_DESTROYED, 0, lock);
  ADD_MESSAGE (0, STK_MESSAGE_MARK, 0, early_ns, text);
  ADD_MESSAGE (0, STK_MESSAGE_READING, 0, 0, text);
  ADD_MESSAGE (1, STK_MESSAGE_SAMPLER_TROUBLE, STK_SAMPLER_BLOCKED);
  ADD_MESSAGE (1, STK_MESSAGE_SAMPLER_STOP, 0, 5000000, 1000, text, 0);
  ADD_MESSAGE (1, STK_MESSAGE_THREAD_END, 0, text);
  ADD_STEP (CLOSE, 1, 0);
  ADD_STEP (FLUSH, 0, 0);
  ADD_MESSAGE (3, STK_MESSAGE_FORKED, FUZZ_FIRST_PID, text);
  ADD_MESSAGE (3, STK_MESSAGE_REFUSAL, STK_REFUSAL_STATIC, text);
  ADD_MESSAGE (3, STK_MESSAGE_EXIT, 0, text);
  ADD_MESSAGE (0, STK_MESSAGE_EXEC, 0);
  ADD_MESSAGE (2, STK_MESSAGE_EXECUTED, 1, text);
  ADD_STEP (DRAIN, 0, 0);
  ADD_STEP (END_PROCESSES, 0, 0);
  return g_byte_array_free_to_bytes (seed);
}
