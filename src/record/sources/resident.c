/* What a process's resident memory is made of, and who first touched it.
 *
 * Sampled page faults alone would miscount: a page may fault again and again, a huge page faults
 * once, and the kernel fills others with no fault. So they only label addresses. Whenever a process
 * is larger than before, its resident pages are read, and each goes to the nearest label.
 */
#include <unistd.h>

#include "base/smaps.h"
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/perf/faults.h"
#include "record/sources/sources.h"

#define INTERVAL (25 * STK_MILLISECOND)
#define INTERVAL_PER_PROCESS STK_MILLISECOND
#define REST_PER_LOOK_COST 50
#define MIN_CHANGE 0.03
/* Beyond a reserve, all looks together take this part of the time, unless a size changes greatly.
 */
#define TIME_PER_LOOKING 200
#define LOOKING_RESERVE (25 * STK_MILLISECOND)
#define GREAT_CHANGE 1.0
/* The agent's word on a process's peak and its end may come after the kernel's. */
#define TIME_TO_SETTLE (500 * STK_MILLISECOND)
#define PAGES_PER_LABEL 128
#define PAGES_PER_READ 4096
/* In labels: pages that are farther from any have an unknown stack. */
#define MAX_DISTANCE 16
#define MAX_HUGE_DISTANCE 128
#define HUGE_PAGE_SIZE (2 << 20)
#define MIN_SPARES 4
#define MIN_HUGE_BYTES (8 << 20)

/* By then the agent's samples from around a fault have come. */
#define TIME_FOR_SAMPLES (200 * STK_MILLISECOND)

#define ARENA_ALIGNMENT (G_GUINT64_CONSTANT (64) << 20)
#define MAX_GUARD_SIZE (64 << 10)

typedef struct
{
  StkProcessId process;
  StkThreadId thread;
  gint64 seen_ns;
  gint64 next_look_ns;
  StkProcFile memory_file;
  gint64 polled_bytes;
  gint64 last_bytes;  /* at the last look */
  GHashTable *labels; /* the latest StkFault in each stretch of addresses */
  GPtrArray *spares;  /* during a look: those that lie in small mappings */
  guint n_borrowed;
  gint64 last_fault_ns;
  GArray *close_events; /* once it has huge pages */

  gint64 peak_bytes;
  GArray *at_peak;    /* StkTouch */
  GArray *after_peak; /* the same, for faults up to the next look */
  gboolean is_rising; /* there was no next look yet */
} Watch;

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkBuilder *builder;
  GHashTable *watches; /* by process */
  gint64 now_ns;
  gint64 looking_ns;        /* what looks have taken beyond their part */
  StkFaultSampler *sampler; /* NULL without perf */
} ResidentSource;

static void
free_watch (gpointer data)
{
  Watch *watch = data;

  stk_proc_file_close (&watch->memory_file);
  g_clear_pointer (&watch->close_events, g_array_unref);
  g_hash_table_unref (watch->labels);
  g_array_unref (watch->at_peak);
  g_array_unref (watch->after_peak);
  g_free (watch);
}

static StkSource *
resident_create (StkSession *session, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  ResidentSource *self;

  if (options->system || !(options->collect & STK_COLLECT_HEAP))
    return NULL;

  self = g_new0 (ResidentSource, 1);
  self->parent = (StkSource){ &stk_resident_source_class, -1, INTERVAL };
  self->session = session;
  self->builder = stk_session_get_builder (session);
  self->watches = g_hash_table_new_full (NULL, NULL, NULL, free_watch);
  self->sampler = stk_session_get_fault_sampler (session);
  return &self->parent;
}

static gboolean
resident_start (StkSource *source, pid_t pid, GError **error)
{
  if (((ResidentSource *) source)->sampler != NULL)
    stk_fault_sampler_start (((ResidentSource *) source)->sampler);
  return TRUE;
}

static Watch *
get_watch (ResidentSource *self, StkProcessId process)
{
  Watch *watch = g_hash_table_lookup (self->watches, GUINT_TO_POINTER (process));

  if (watch == NULL)
    {
      watch = g_new0 (Watch, 1);
      watch->process = process;
      watch->seen_ns = self->now_ns;
      watch->labels = g_hash_table_new_full (NULL, NULL, NULL, g_free);
      watch->at_peak = g_array_new (FALSE, FALSE, sizeof (StkTouch));
      watch->after_peak = g_array_new (FALSE, FALSE, sizeof (StkTouch));
      g_hash_table_insert (self->watches, GUINT_TO_POINTER (process), watch);
    }
  return watch;
}

static gsize
get_stretch (guint64 address)
{
  return address / getpagesize () / PAGES_PER_LABEL;
}

static void
add_fault (ResidentSource *self, const StkFault *fault)
{
  Watch *watch = get_watch (self, stk_builder_peek (self->builder)->threads[fault->thread].process);
  StkTouch touch = { fault->time_ns, (gint64) STK_FAULTS_PER_SAMPLE * getpagesize (), fault->stack,
                     fault->thread };

  watch->last_fault_ns = fault->time_ns;
  if (g_hash_table_insert (watch->labels, GSIZE_TO_POINTER (get_stretch (fault->address)),
                           g_memdup2 (fault, sizeof *fault))
      && watch->is_rising)
    g_array_append_val (watch->after_peak, touch);
}

static gboolean
is_guard (const StkArea *area)
{
  return g_str_equal (area->permissions, "---p") && area->path[0] != '/';
}

/* A thread's stack lies above a small guard. An arena of glibc's is aligned, and grows into one. */
static StkFootprint
sum_areas (const GArray *areas)
{
  const StkArea *first = (const StkArea *) areas->data, *end = first + areas->len;
  StkFootprint sum = { 0 };

  for (const StkArea *area = first; area < end; area++)
    {
      gboolean is_plain = area->path[0] == '\0';

      sum.file_bytes += area->resident_bytes - area->anonymous_bytes;
      if (g_str_equal (area->path, "[heap]")
          || (is_plain && area->start % ARENA_ALIGNMENT == 0 && area + 1 < end
              && is_guard (area + 1) && area[1].start == area->end
              && area[1].end % ARENA_ALIGNMENT == 0
              && area[1].end - area[1].start < ARENA_ALIGNMENT))
        sum.arena_bytes += area->anonymous_bytes;
      else if (g_str_equal (area->path, "[stack]")
               || (is_plain && area > first && is_guard (area - 1) && area[-1].end == area->start
                   && area[-1].end - area[-1].start <= MAX_GUARD_SIZE
                   && area->end - area->start > MAX_GUARD_SIZE * 4
                   && (area->end - area->start) % MAX_GUARD_SIZE == 0))
        sum.stack_bytes += area->anonymous_bytes;
      else
        sum.other_bytes += area->anonymous_bytes;
    }
  return sum;
}

static gboolean
is_small_mapping (const StkArea *area)
{
  return area->path[0] == '\0' && get_stretch (area->end - area->start) < 2;
}

/* A collected heap may be many small mappings, most of which have no label of their own. V8's are
 * also far apart. Those that have one are a fair sample of them, and lend theirs in turn.
 *
 * Huge pages have few labels. But the ends of a block are in small pages, which may be mapped
 * apart.
 */
static const StkFault *
find_label (Watch *watch, const StkArea *area, guint64 address)
{
  gsize stretch = get_stretch (address);
  gboolean is_small = is_small_mapping (area);
  gsize distance = area->huge_bytes > 0 ? MAX_HUGE_DISTANCE : MAX_DISTANCE;
  guint64 margin = area->huge_bytes > 0 ? HUGE_PAGE_SIZE : 0;

  for (gsize i = 0; i <= 2 * distance; i++)
    {
      const StkFault *label = g_hash_table_lookup (
          watch->labels, GSIZE_TO_POINTER (i % 2 ? stretch - (i + 1) / 2 : stretch + i / 2));

      if (label != NULL
          && (is_small
              || (label->address + margin >= area->start && label->address < area->end + margin)))
        return label;
    }
  return is_small && watch->spares->len >= MIN_SPARES
             ? watch->spares->pdata[watch->n_borrowed++ % watch->spares->len]
             : NULL;
}

static GPtrArray *
list_spares (const Watch *watch, const GArray *areas)
{
  GPtrArray *spares = g_ptr_array_new ();
  GHashTableIter iter;
  StkFault *label;

  g_hash_table_iter_init (&iter, watch->labels);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &label))
    {
      guint index = stk_smaps_find (areas, label->address);
      const StkArea *area = index < areas->len ? &g_array_index (areas, StkArea, index) : NULL;

      if (area != NULL && area->start <= label->address && is_small_mapping (area))
        g_ptr_array_add (spares, label);
    }
  return spares;
}

/* Pages that were only read all show the kernel's one page of zeros. Those shared with a fork look
 * the same, so the area's own count says how many of the shared ones are real.
 */
static void
label_area (Watch *watch, const StkArea *area, int pagemap, gint64 *unknown_bytes)
{
  const guint64 page = getpagesize ();
  guint64 pages[PAGES_PER_READ];
  gint64 bytes_left = area->anonymous_bytes;

  for (guint pass = 0; pass < 2; pass++)
    for (guint64 at = area->start; at < area->end && bytes_left > 0; at += PAGES_PER_READ * page)
      {
        gsize n_pages = MIN ((area->end - at) / page, PAGES_PER_READ);
        guint64 wanted = STK_PAGE_PRESENT | (pass == 0 ? STK_PAGE_EXCLUSIVE : 0);
        gint64 bytes = 0;

        if (!stk_pagemap_read (pagemap, at, pages, n_pages))
          break;
        for (gsize i = 0; i < n_pages; i++)
          {
            const StkFault *label;

            if ((pages[i] & (STK_PAGE_PRESENT | STK_PAGE_EXCLUSIVE | STK_PAGE_OF_FILE)) == wanted)
              bytes = MIN (bytes + (gint64) page, bytes_left);
            if (bytes == 0 || (i + 1 < n_pages && (at / page + i + 1) % PAGES_PER_LABEL != 0))
              continue;
            if ((label = find_label (watch, area, at + i * page)) != NULL)
              g_array_append_vals (
                  watch->at_peak, &(StkTouch){ label->time_ns, bytes, label->stack, label->thread },
                  1);
            *unknown_bytes += label == NULL ? bytes : 0;
            bytes_left -= bytes;
            bytes = 0;
          }
      }
  *unknown_bytes += bytes_left;
}

static void
label_pages (ResidentSource *self, Watch *watch, pid_t tid, const GArray *areas)
{
  gint64 start_ns = stk_builder_peek (self->builder)->processes[watch->process].start_ns;
  StkTouch unknown = { start_ns, .thread = watch->thread };
  int pagemap = stk_pagemap_open (tid);
  guint64 word;

  /* A process that is ending has no pages, and the last look is the better one. */
  if (pagemap >= 0 && stk_pagemap_read (pagemap, 0, &word, 1))
    {
      g_autoptr (GArray) before = g_steal_pointer (&watch->at_peak);
      g_autoptr (GPtrArray) spares = list_spares (watch, areas);

      watch->spares = spares;
      watch->at_peak = g_array_new (FALSE, FALSE, sizeof (StkTouch));
      for (guint i = 0; i < areas->len; i++)
        label_area (watch, &g_array_index (areas, StkArea, i), pagemap, &unknown.bytes);
      g_array_append_val (watch->at_peak, unknown);
      if (stk_pagemap_read (pagemap, 0, &word, 1))
        {
          g_array_set_size (watch->after_peak, 0);
          watch->peak_bytes = watch->last_bytes;
        }
      else
        {
          g_array_unref (watch->at_peak);
          watch->at_peak = g_steal_pointer (&before);
        }
    }
  if (pagemap >= 0)
    close (pagemap);
}

static gboolean
is_unmapped (gpointer key, gpointer value, gpointer data)
{
  const GArray *areas = data;
  guint64 address = ((const StkFault *) value)->address;
  guint index = stk_smaps_find (areas, address);

  return index == areas->len || g_array_index (areas, StkArea, index).start > address;
}

static gint64
sum_huge_pages (const GArray *areas)
{
  gint64 bytes = 0;

  for (guint i = 0; i < areas->len; i++)
    bytes += g_array_index (areas, StkArea, i).huge_bytes;
  return bytes;
}

/* A peak at which a process has come to rest is worth a look even beyond the reserve. */
static gboolean
has_changed (ResidentSource *self, Watch *watch, gint64 bytes)
{
  gboolean is_at_peak = bytes == watch->polled_bytes && bytes > watch->peak_bytes;
  double min_change = self->looking_ns > LOOKING_RESERVE && !is_at_peak ? GREAT_CHANGE : MIN_CHANGE;

  watch->polled_bytes = bytes;
  return (double) ABS (bytes - watch->last_bytes)
         >= min_change * (double) MIN (watch->last_bytes, bytes);
}

static void
look (ResidentSource *self, Watch *watch, const StkTrackedProcess *process)
{
  const StkTrackedThread *thread = process->threads.head->data;
  g_autoptr (GArray) areas = NULL;
  gint64 start_ns, cost_ns;
  StkMemoryStat memory;
  StkFootprint row;

  if (!stk_proc_read_memory (&watch->memory_file, process->pid, &memory)
      || memory.resident_bytes == 0 || !has_changed (self, watch, memory.resident_bytes))
    return;

  start_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID);
  areas = stk_smaps_read (thread->tid);
  row = sum_areas (areas);
  /* Only a whole list has the main stack. */
  if (row.stack_bytes == 0)
    return;
  row.time_ns = stk_session_get_time (self->session);
  row.process = watch->process;
  stk_builder_add_footprint (self->builder, &row);

  watch->thread = thread->row.id;
  watch->last_bytes = row.arena_bytes + row.stack_bytes + row.other_bytes + row.file_bytes;
  watch->is_rising = watch->last_bytes > watch->peak_bytes;
  if (self->sampler != NULL && watch->close_events == NULL
      && sum_huge_pages (areas) >= MIN_HUGE_BYTES)
    watch->close_events = stk_fault_sampler_follow_closely (self->sampler, process);
  if (watch->is_rising && self->sampler != NULL)
    label_pages (self, watch, thread->tid, areas);
  g_hash_table_foreach_remove (watch->labels, is_unmapped, areas);
  cost_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID) - start_ns;
  watch->next_look_ns = self->now_ns + cost_ns * REST_PER_LOOK_COST;
  self->looking_ns += MIN (cost_ns, LOOKING_RESERVE / 8);
}

static void
revise_touches (ResidentSource *self, GArray *touches, gint64 since_ns)
{
  for (guint i = 0; i < touches->len; i++)
    {
      StkTouch *touch = &g_array_index (touches, StkTouch, i);

      if (touch->time_ns >= since_ns && touch->stack != 0)
        stk_fault_sampler_find_script (self->sampler, touch->thread, touch->time_ns, &touch->stack);
    }
}

/* Gives the script's stacks to the faults that came at or after @since_ns. */
static void
revise_stacks (ResidentSource *self, Watch *watch, gint64 since_ns)
{
  GHashTableIter iter;
  StkFault *label;

  g_hash_table_iter_init (&iter, watch->labels);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &label))
    if (label->time_ns >= since_ns)
      stk_fault_sampler_find_script (self->sampler, label->thread, label->time_ns, &label->stack);
  revise_touches (self, watch->at_peak, since_ns);
  revise_touches (self, watch->after_peak, since_ns);
}

static void
revise_all_stacks (ResidentSource *self, gint64 since_ns)
{
  GHashTableIter iter;
  Watch *watch;

  g_hash_table_iter_init (&iter, self->watches);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &watch))
    if (watch->last_fault_ns >= since_ns)
      revise_stacks (self, watch, since_ns);
}

/* The true peak lies between two looks. Faults fill the gap, up to the kernel's figure for it,
 * which is final only if the agent has told it or a later look has seen the fall.
 */
static void
write_touches (ResidentSource *self, const Watch *watch)
{
  const StkProcess *process = &stk_builder_peek (self->builder)->processes[watch->process];
  gboolean is_final = !watch->is_rising || process->teardown_ns > 0;
  gint64 gap_bytes = is_final ? process->peak_rss_bytes - watch->peak_bytes : G_MAXINT64;

  if (watch->at_peak->len > 0)
    stk_builder_get_info (self->builder)->data |= STK_DATA_RESIDENT;
  for (guint i = 0; i < watch->at_peak->len; i++)
    stk_builder_add_touch (self->builder, &g_array_index (watch->at_peak, StkTouch, i));
  for (guint i = 0; i < watch->after_peak->len; i++)
    if ((gap_bytes -= g_array_index (watch->after_peak, StkTouch, i).bytes) >= 0)
      stk_builder_add_touch (self->builder, &g_array_index (watch->after_peak, StkTouch, i));
}

static gboolean
close_if_gone (gpointer key, gpointer value, gpointer data)
{
  ResidentSource *self = data;

  if (((Watch *) value)->seen_ns > self->now_ns - TIME_TO_SETTLE)
    return FALSE;
  write_touches (self, value);
  return TRUE;
}

static gboolean
resident_drain (StkSource *source, gint64 deadline_ns)
{
  ResidentSource *self = (ResidentSource *) source;
  g_autoptr (GPtrArray) processes =
      stk_tasks_list_processes (stk_session_get_tasks (self->session));
  GArray *faults = self->sampler != NULL ? stk_fault_sampler_get_faults (self->sampler) : NULL;
  gint64 last_ns = self->now_ns;

  self->now_ns = stk_session_get_time (self->session);
  self->looking_ns = MAX (self->looking_ns - (self->now_ns - last_ns) / TIME_PER_LOOKING, 0);
  for (guint i = 0; faults != NULL && i < faults->len; i++)
    add_fault (self, &g_array_index (faults, StkFault, i));
  if (faults != NULL)
    g_array_set_size (faults, 0);
  if (faults != NULL && stk_fault_sampler_has_scripts (self->sampler))
    revise_all_stacks (self, last_ns - TIME_FOR_SAMPLES);

  for (guint i = 0; i < processes->len; i++)
    {
      const StkTrackedProcess *process = processes->pdata[i];
      Watch *watch = get_watch (self, process->row.id);

      watch->seen_ns = self->now_ns;
      /* Until its exec, a new process is only a copy of its parent. */
      if (self->now_ns >= MAX (watch->next_look_ns, process->start_ns + INTERVAL / 2))
        look (self, watch, process);
    }
  g_hash_table_foreach_remove (self->watches, close_if_gone, self);
  source->interval_ns = MAX (INTERVAL * MIN (stk_session_get_thinning (self->session), 4),
                             processes->len * INTERVAL_PER_PROCESS);
  return FALSE;
}

static void
resident_finish (StkSource *source)
{
  ResidentSource *self = (ResidentSource *) source;

  resident_drain (source, G_MAXINT64);
  self->now_ns = G_MAXINT64;
  g_hash_table_foreach_remove (self->watches, close_if_gone, self);
}

static void
resident_free (StkSource *source)
{
  g_clear_pointer (&((ResidentSource *) source)->sampler, stk_fault_sampler_free);
  g_hash_table_unref (((ResidentSource *) source)->watches);
  g_free (source);
}

const StkSourceClass stk_resident_source_class = {
  .create = resident_create,
  .start = resident_start,
  .drain = resident_drain,
  .finish = resident_finish,
  .free = resident_free,
};
