#include "record/sources/go/heap.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define DEFAULT_RATE (512 << 10)
#define MAX_BUCKETS 1000000
#define MAX_DEPTH 1100
#define MAX_BLOCK_SIZE ((guint64) 1 << 48)
/* More new blocks of one bucket than this share rows. */
#define MAX_ROWS_AT_ONCE 64
#define N_CYCLES 4
/* The runtime clears the rate once as it starts, which may be after the first write. */
#define MAX_RATE_WRITES 2

/* The runtime's `bucket`, which is followed by a stack and a Record. */
typedef struct
{
  guint64 next_of_hash;
  guint64 next;
  guint64 type;
  guint64 hash;
  guint64 size;
  guint64 depth;
} Header;

/* What has been published, and a ring of the collector's three latest cycles. */
typedef struct
{
  struct
  {
    guint64 made, freed, made_bytes, freed_bytes;
  } cycles[N_CYCLES];
} Record;

typedef struct
{
  StkAllocationId row;
  guint32 n_samples;
} Block;

typedef struct
{
  guint64 record;
  guint64 size;
  StkStackId stack;
  guint64 n_made;
  guint64 n_freed;
  guint64 n_made_in[N_CYCLES];
  GArray *live; /* Block, the oldest first */
  guint64 n_live;
} Bucket;

struct _StkGoHeap
{
  StkGoProcess *process;
  guint64 head;
  GArray *buckets;
  gint64 read_ns;
  gint64 rate;   /* the latest but 0, once there has been one */
  int memory_fd; /* -1 unless the rate may be written */
  guint n_rate_writes;
  guint newest_cycle;
  gboolean is_baseline; /* the next reading is of the time before the recording */
};

/* A stack has an address for each inlined call too, and naming would add those again. */
static StkStackId
intern_stack (StkGoHeap *self, guint64 *addresses, guint depth, gint64 time_ns)
{
  const StkGoProcess *process = self->process;
  guint64 inlined_into = 0;
  const char *name = "";
  guint count = 0;

  for (guint i = 0; i < depth; i++)
    {
      guint64 linked = addresses[i] - 1 - process->bias;
      StkGoFunction function = { 0 };

      name = stk_go_program_find_function (process->program, linked, &function);
      if (*name == '\0' || function.start != inlined_into)
        addresses[count++] = addresses[i] - 1;
      inlined_into = *name != '\0' && stk_go_is_inlined (&function, linked) ? function.start : 0;
    }
  return stk_resolver_intern_stack (process->resolver, process->main_thread, time_ns, addresses,
                                    count,
                                    g_str_equal (name, "runtime.goexit") ? 0 : STK_ADDRESSES_CUT);
}

/* New buckets are put at the head of the list. */
static void
find_new_buckets (StkGoHeap *self, gint64 now_ns)
{
  const StkMemory *memory = &self->process->memory;
  guint64 head = stk_go_process_read_variable (self->process, self->process->program->heap_buckets);
  guint64 addresses[MAX_DEPTH];
  Header header;

  for (guint64 at = head; at != self->head && self->buckets->len < MAX_BUCKETS; at = header.next)
    {
      Bucket bucket = { 0 };

      if (!stk_memory_read (memory, at, &header, sizeof header) || header.depth > MAX_DEPTH
          || header.size - 1 >= MAX_BLOCK_SIZE
          || !stk_memory_read (memory, at + sizeof header, addresses, header.depth * sizeof at))
        break;
      bucket.record = at + sizeof header + header.depth * sizeof at;
      bucket.size = header.size;
      bucket.stack = intern_stack (self, addresses, header.depth, now_ns);
      bucket.live = g_array_new (FALSE, FALSE, sizeof (Block));
      g_array_append_val (self->buckets, bucket);
    }
  self->head = head != 0 ? head : self->head;
}

/* The blocks that one sample stands for. */
static double
get_scale (const StkGoHeap *self, const Bucket *bucket)
{
  return self->rate > 1 ? -1 / expm1 (-(double) bucket->size / (double) self->rate) : 1;
}

static void
add_blocks (StkGoHeap *self, Bucket *bucket, guint64 n_samples, gint64 time_ns)
{
  guint64 per_row = MIN (n_samples / MAX_ROWS_AT_ONCE + 1, G_MAXUINT32);

  for (guint i = 0; n_samples > 0 && i < MAX_ROWS_AT_ONCE; i++)
    {
      Block block = { .n_samples = MIN (per_row, n_samples) };
      double count = get_scale (self, bucket) * block.n_samples;

      block.row = stk_builder_add_allocation (
          self->process->builder,
          &(StkAllocation){ time_ns, bucket->size,
                            (guint64) MIN (count * (double) bucket->size, 1e18),
                            (guint32) MIN (count + 0.5, G_MAXUINT32), bucket->stack,
                            self->process->main_thread, count > 1 ? STK_ALLOCATION_SAMPLED : 0 });
      g_array_append_val (bucket->live, block);
      bucket->n_live += block.n_samples;
      n_samples -= block.n_samples;
    }
}

/* Which blocks were freed is not known, but most die young. */
static void
free_blocks (StkGoHeap *self, Bucket *bucket, guint64 n_left, gint64 time_ns, StkFreeFlags flags)
{
  while (bucket->n_live > n_left)
    {
      Block block = g_array_index (bucket->live, Block, bucket->live->len - 1);

      stk_builder_add_free (
          self->process->builder,
          &(StkFree){ time_ns, block.row, .thread = self->process->main_thread, .flags = flags });
      g_array_set_size (bucket->live, bucket->live->len - 1);
      bucket->n_live -= block.n_samples;
    }
}

static void
add_churn (StkGoHeap *self, const Bucket *bucket, guint64 n_samples, gint64 now_ns)
{
  double count = MIN (get_scale (self, bucket) * (double) n_samples, 1e18 / (double) bucket->size);
  gint64 span_ns = now_ns - self->read_ns;

  if (n_samples > 0)
    stk_builder_add_churn (
        self->process->builder,
        &(StkChurn){ self->read_ns, span_ns, (guint64) (count * (double) bucket->size),
                     (guint64) (count + 0.5), .mean_lifetime_ns = span_ns / 2,
                     .stack = bucket->stack, .thread = self->process->main_thread });
}

static void
sum_up (const Record *record, guint64 *n_made, guint64 *n_freed)
{
  *n_made = *n_freed = 0;
  for (guint i = 0; i < N_CYCLES; i++)
    {
      *n_made += record->cycles[i].made;
      *n_freed += record->cycles[i].freed;
    }
}

static void
update (StkGoHeap *self, Bucket *bucket, const Record *record, gint64 now_ns)
{
  guint64 n_made, n_freed, n_made_again, n_freed_again, n_live, n_new, n_kept;
  Record again;

  for (guint i = 1; i < N_CYCLES; i++)
    {
      if (record->cycles[i].made > bucket->n_made_in[i]
          && record->cycles[i % (N_CYCLES - 1) + 1].made == 0)
        self->newest_cycle = i;
      bucket->n_made_in[i] = record->cycles[i].made;
    }

  /* While a cycle is published, it counts twice. */
  sum_up (record, &n_made, &n_freed);
  if ((n_made <= bucket->n_made && n_freed <= bucket->n_freed)
      || !stk_memory_read (&self->process->memory, bucket->record, &again, sizeof again))
    return;
  sum_up (&again, &n_made_again, &n_freed_again);
  n_made = MAX (MIN (n_made, n_made_again), bucket->n_made);
  n_freed = MIN (MAX (MIN (n_freed, n_freed_again), bucket->n_freed), n_made);

  n_live = n_made - n_freed;
  n_new = self->is_baseline ? n_live : n_made - bucket->n_made;
  free_blocks (self, bucket, n_live, now_ns, 0);
  n_kept = MIN (n_live - bucket->n_live, n_new);
  add_blocks (self, bucket, n_kept, now_ns);
  add_churn (self, bucket, n_new - n_kept, now_ns);
  bucket->n_made = n_made;
  bucket->n_freed = n_freed;
}

static gboolean
has_users_rate (pid_t pid)
{
  g_auto (GStrv) settings = stk_proc_read_list (pid, "environ", '\0');
  const char *debug = g_environ_getenv (settings, "GODEBUG");

  return debug != NULL && strstr (debug, "memprofilerate=") != NULL;
}

static gint64
choose_rate (const StkRecordOptions *options)
{
  return options->heap_mode == STK_HEAP_MODE_EXACT     ? 1
         : options->heap_mode == STK_HEAP_MODE_SAMPLED ? (gint64) options->heap_interval
                                                       : DEFAULT_RATE;
}

/* Until the runtime has started, a rate of 0 is not final, and nor is any other. */
static void
follow_rate (StkGoHeap *self)
{
  const StkGoProcess *process = self->process;
  guint64 address = process->program->heap_rate;
  gint64 wanted = choose_rate (stk_session_get_options (process->session));
  gint64 rate = (gint64) stk_go_process_read_variable (process, address);

  if (rate == 0 && self->memory_fd >= 0 && self->n_rate_writes < MAX_RATE_WRITES
      && pwrite (self->memory_fd, &wanted, sizeof wanted, (off_t) (address + process->bias))
             == sizeof wanted)
    {
      self->n_rate_writes++;
      rate = wanted;
    }
  if (rate <= 0 || rate == self->rate)
    return;

  self->rate = rate;
  stk_builder_get_info (process->builder)->data |= STK_DATA_HEAP;
  stk_builder_edit_process (process->builder, process->row)->leak_check =
      STK_LEAK_CHECK_OTHER_ALLOCATOR;
}

void
stk_go_heap_read (StkGoHeap *self, gint64 now_ns)
{
  const StkMemory *memory = &self->process->memory;
  StkMemoryRange ranges[STK_MAX_MEMORY_RANGES];
  Record records[STK_MAX_MEMORY_RANGES];

  follow_rate (self);
  if (self->rate == 0)
    return;

  find_new_buckets (self, now_ns);
  for (guint first = 0; first < self->buckets->len; first += STK_MAX_MEMORY_RANGES)
    {
      Bucket *buckets = &g_array_index (self->buckets, Bucket, first);
      guint count = MIN (self->buckets->len - first, STK_MAX_MEMORY_RANGES);

      for (guint i = 0; i < count; i++)
        ranges[i] = (StkMemoryRange){ buckets[i].record, sizeof (Record) };
      count = memory->gather (memory->user_data, ranges, count, records);
      for (guint i = 0; i < count; i++)
        update (self, &buckets[i], &records[i], now_ns);
    }
  self->read_ns = now_ns;
  self->is_baseline = FALSE;
}

StkGoHeap *
stk_go_heap_new (StkGoProcess *process, int memory_fd)
{
  const StkRecordOptions *options = stk_session_get_options (process->session);
  const StkGoProgram *program = process->program;
  StkGoHeap *self;

  if (program->heap_rate == 0 || program->heap_buckets == 0)
    return NULL;

  self = g_new0 (StkGoHeap, 1);
  self->process = process;
  self->buckets = g_array_new (FALSE, FALSE, sizeof (Bucket));
  self->memory_fd = memory_fd >= 0 && !program->can_read_own_heap && !has_users_rate (process->pid)
                        ? fcntl (memory_fd, F_DUPFD_CLOEXEC, 0)
                        : -1;
  self->read_ns = stk_builder_peek (process->builder)->processes[process->row].start_ns;
  self->is_baseline = options->command == NULL && self->read_ns == 0;
  follow_rate (self);
  return self;
}

/* What was made since the last collection may be garbage, and so does not count as "not freed";
 * unless all earlier blocks of its kind have lasted.
 */
void
stk_go_heap_free (StkGoHeap *self, gint64 end_ns)
{
  end_ns = MAX (MIN (end_ns, stk_session_get_time (self->process->session)), self->read_ns);
  for (guint i = 0; i < self->buckets->len; i++)
    {
      Bucket *bucket = &g_array_index (self->buckets, Bucket, i);
      guint64 n_young = MIN (bucket->n_made_in[self->newest_cycle], bucket->n_live);

      if (bucket->n_freed > 0 || n_young == bucket->n_live)
        free_blocks (self, bucket, bucket->n_live - n_young, end_ns, STK_FREE_EXEC);
      g_array_unref (bucket->live);
    }
  if (self->memory_fd >= 0)
    close (self->memory_fd);
  g_array_unref (self->buckets);
  g_free (self);
}
