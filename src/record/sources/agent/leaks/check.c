#include "record/sources/agent/leaks/check.h"

#include <unistd.h>

#include "base/memory-limits.h"
#include "base/procfs.h"
#include "record/sources/agent/leaks/mark.h"
#include "record/sources/agent/leaks/pause.h"

#define MAX_TRIES 4
#define TIME_TO_MOVE_ON_US 2000
#define MAX_OWN_RANGES 65536
#define DESCRIPTOR_WORDS 256
#define MAX_ABOVE_DESCRIPTOR (64 << 10)
/* In a descriptor's state, as libthread_db reads it. */
#define THREAD_EXITING 0x10U
#define THREAD_RELEASED 0x20U

/* These keep pointers to malloc's blocks compressed, unaligned or scrambled. Ruby drops its objects
 * as it exits, and with them the only pointers to their blocks.
 */
#define HIDING_RUNTIMES                                                                            \
  "/(node(js)?|deno|bun|luajit[^/]*|chrom(e|ium)|electron|ruby[0-9.]*"                             \
  "|lib(node|v8|jvm|j9vm\\d*|coreclr|mono[^/]*|mozjs[^/]*|xul|javascriptcore[^/]*|luajit[^/]*"     \
  "|ruby[^/]*)\\.so[^/]*)$"

typedef struct
{
  guint32 slot;
  guint32 block;
} Recorded;

typedef struct
{
  const StkLeakQuery *query;
  StkSpace space;
  StkBlocks blocks;
  GArray *threads;    /* StkThreadRoots */
  GArray *more_roots; /* StkAddressRange */
  GArray *pointers;
  GArray *recorded;
  guint first_slot; /* of the level that is being read */
  guint64 level;
  guint n_misplaced;
} Check;

static gboolean
hides_pointers (const GArray *areas)
{
  g_autoptr (GRegex) regex = g_regex_new (HIDING_RUNTIMES, G_REGEX_RAW, 0, NULL);

  for (const StkArea *area = (StkArea *) areas->data; area < (StkArea *) areas->data + areas->len;
       area++)
    if (area->permissions[2] == 'x' && g_regex_match (regex, area->path, 0, NULL))
      return TRUE;
  return FALSE;
}

/* The graph takes less than the heap that it describes. */
static gboolean
has_room (pid_t pid)
{
  StkMemoryStat memory;

  stk_proc_read_memory (NULL, pid, &memory);
  return stk_memory_has_room (stk_memory_get_use (),
                              (memory.resident_bytes - memory.shared_bytes) / 2);
}

/* A thread's descriptor has its stack's start and size. On x86-64 it starts with its address. */
static StkAddressRange
find_stack (Check *self, guint64 descriptor)
{
  guint64 words[DESCRIPTOR_WORDS];

  if (stk_space_read (&self->space, descriptor, words, sizeof words)
      && (STK_ARCH_ELF_MACHINE != EM_X86_64 || words[0] == descriptor))
    for (guint i = 1; i + 1 < DESCRIPTOR_WORDS; i++)
      if (words[i] != 0 && words[i] % getpagesize () == 0 && words[i] < descriptor
          && words[i + 1] < G_MAXINT64
          && words[i] + words[i + 1] - descriptor - 1 < MAX_ABOVE_DESCRIPTOR)
        return (StkAddressRange){ words[i], words[i] + words[i + 1] };
  return (StkAddressRange){ 0 };
}

static gboolean
contains (StkAddressRange range, guint64 address)
{
  return address >= range.start && address < range.end;
}

/* What lies below a stack pointer is dead. The agent's memory is no root, unless a stack is in it.
 */
static void
add_thread (Check *self, const StkThreadRoots *thread, const GArray *own_ranges)
{
  const StkArea *area = stk_space_find_area (&self->space, thread->sp);
  guint64 live = thread->sp - (thread->registers.start != 0 ? STK_ARCH_RED_ZONE : 0);
  StkAddressRange stack = area != NULL && g_str_equal (area->path, "[stack]")
                              ? (StkAddressRange){ area->start, area->end }
                              : find_stack (self, thread->descriptor);

  if (contains (stack, thread->sp))
    g_array_append_vals (self->blocks.no_roots, &(StkAddressRange){ stack.start, live }, 1);
  for (guint i = 0; i < own_ranges->len; i++)
    if (contains (g_array_index (own_ranges, StkAddressRange, i), thread->sp))
      g_array_append_vals (
          self->more_roots,
          &(StkAddressRange){ live, g_array_index (own_ranges, StkAddressRange, i).end }, 1);
  g_array_append_val (self->more_roots, thread->registers);
  g_array_append_val (self->pointers, thread->sp);
  g_array_append_val (self->pointers, thread->descriptor);
}

/* glibc keeps the stack of a thread that has ended: until it is joined, and then for reuse. */
static gboolean
add_ended_thread (gpointer key, gpointer value, gpointer data)
{
  StkHolding *thread = key;
  Check *self = data;
  guint64 descriptor = thread->range.start;
  guint64 offset = self->query->layout->thread_state_offset;
  StkAddressRange stack;
  guint32 state = 0;

  thread->loss.bytes = 0;
  for (guint i = 0; i < self->threads->len; i++)
    if (g_array_index (self->threads, StkThreadRoots, i).descriptor == descriptor)
      return FALSE;
  if ((stack = find_stack (self, descriptor)).start == 0 || offset == 0
      || !stk_space_read (&self->space, descriptor + offset, &state, sizeof state)
      || !(state & THREAD_EXITING))
    return FALSE;

  /* A stack that the program gave has no guard, and may hold anything by now. */
  if (stk_space_find_area (&self->space, stack.start) != NULL
      && stk_space_find_area (&self->space, stack.start)->permissions[0] == '-')
    g_array_append_vals (self->blocks.no_roots, &(StkAddressRange){ stack.start, descriptor }, 1);
  if (!(state & THREAD_RELEASED))
    thread->loss.bytes = stk_space_count_resident (&self->space, stack);
  return FALSE;
}

/* A server may hand its only pointer to a connection to the kernel. */
static void
add_epoll_data (Check *self)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/fd", self->space.tid);
  g_autoptr (GDir) folder = g_dir_open (path, 0, NULL);

  for (const char *name; folder != NULL && (name = g_dir_read_name (folder)) != NULL;)
    {
      g_autofree char *link = g_build_filename (path, name, NULL);
      g_autofree char *target = g_file_read_link (link, NULL);
      g_autofree char *info = g_build_filename ("fdinfo", name, NULL);
      g_auto (GStrv) lines = g_strcmp0 (target, "anon_inode:[eventpoll]") == 0
                                 ? stk_proc_read_list (self->space.tid, info, '\n')
                                 : NULL;

      ++*self->space.heartbeat;
      for (char **line = lines; line != NULL && *line != NULL; line++)
        if (strstr (*line, "data:") != NULL)
          g_array_append_vals (
              self->pointers,
              &(guint64){ g_ascii_strtoull (strstr (*line, "data:") + strlen ("data:"), NULL, 16) },
              1);
    }
}

static gboolean
add_roots (Check *self)
{
  const StkLayoutMessage *layout = self->query->layout;
  gsize n_ranges = (layout->own_ranges.end - layout->own_ranges.start) / sizeof (StkAddressRange);
  g_autoptr (GArray) own = g_array_new (FALSE, FALSE, sizeof (StkAddressRange));

  g_array_set_size (own, MIN (n_ranges, MAX_OWN_RANGES));
  if (!stk_space_read (&self->space, layout->own_ranges.start, own->data,
                       own->len * sizeof (StkAddressRange)))
    return FALSE;
  for (guint i = own->len; i-- > 0;)
    if (g_array_index (own, StkAddressRange, i).end == 0)
      g_array_remove_index_fast (own, i);
  g_array_append_val (own, layout->library);
  g_array_append_val (own, layout->region);
  g_array_append_vals (self->blocks.no_roots, own->data, own->len);

  for (guint i = 0; i < self->threads->len; i++)
    add_thread (self, &g_array_index (self->threads, StkThreadRoots, i), own);
  g_tree_foreach (self->query->threads, add_ended_thread, self);
  add_epoll_data (self);
  return TRUE;
}

static gboolean
add_mapping (gpointer key, gpointer value, gpointer data)
{
  const StkHolding *mapping = key;

  if (mapping->kind != STK_MAPPING_PLACED)
    stk_blocks_add_mapping (&((Check *) data)->blocks, mapping->range);
  return FALSE;
}

static gboolean
judge_mapping (gpointer key, gpointer value, gpointer data)
{
  StkHolding *mapping = key;
  Check *self = data;
  guint32 index = stk_blocks_find (&self->blocks, mapping->range.start);
  const StkHeapBlock *block = index != STK_NO_BLOCK ? stk_blocks_get (&self->blocks, index) : NULL;

  mapping->loss.bytes = block != NULL && block->is_mapping && block->state == STK_BLOCK_LOST
                            ? stk_space_count_resident (&self->space, mapping->range)
                            : 0;
  return FALSE;
}

static guint64
add_recorded (const guint64 *words, gsize n_words, guint64 at, gpointer data)
{
  Check *self = data;

  for (gsize i = 0; i < n_words; i++)
    {
      Recorded found = { self->first_slot + (at - self->level) / sizeof *words + i };
      guint64 address = words[i] & STK_LIVE_ADDRESS_MASK;
      StkHeapBlock *block;
      gint64 size;

      if (words[i] == 0 || (words[i] & STK_LIVE_SPECIAL_MASK))
        continue;
      found.block = stk_blocks_find (&self->blocks, address);
      block = found.block != STK_NO_BLOCK ? stk_blocks_get (&self->blocks, found.block) : NULL;
      if (block == NULL || block->is_mapping || address - block->start >= block->size)
        {
          self->n_misplaced++;
          continue;
        }

      size = self->query->get_size (self->query->data, found.slot);
      if (address == block->start && size >= 0 && (guint64) (block->size - size) < 40)
        block->slack = block->size - MAX (size, 1);
      block->is_recorded = TRUE;
      g_array_append_val (self->recorded, found);
    }
  return 0;
}

static gboolean
read_live_set (Check *self)
{
  guint64 levels[STK_LIVE_N_LEVELS];
  guint64 n_slots = STK_LIVE_FIRST_LEVEL_SLOTS;

  if (!stk_space_read (&self->space, self->query->layout->live_levels, levels, sizeof levels))
    return FALSE;
  for (guint i = 0; i < STK_LIVE_N_LEVELS && levels[i] != 0; i++, n_slots *= 4)
    {
      self->level = levels[i];
      stk_space_visit (&self->space,
                       (StkAddressRange){ levels[i], levels[i] + n_slots * sizeof (guint64) },
                       add_recorded, self);
      self->first_slot += n_slots;
    }
  /* Otherwise the heap is somewhere else, as with huge pages. */
  return self->n_misplaced <= self->recorded->len / 100;
}

static void
list_lost (Check *self, GArray *lost)
{
  const Recorded *first = (const Recorded *) self->recorded->data;
  const Recorded *end = first + self->recorded->len;

  /* The edges are done with, so their place holds the slot. */
  for (const Recorded *row = first; row < end; stk_space_beat (&self->space, ++row - first))
    stk_blocks_get (&self->blocks, row->block)->first_edge = row->slot;
  for (const Recorded *row = first; row < end; stk_space_beat (&self->space, ++row - first))
    if (stk_blocks_get (&self->blocks, row->block)->state == STK_BLOCK_LOST)
      {
        const StkHeapBlock *owner =
            stk_blocks_get (&self->blocks, stk_blocks_get (&self->blocks, row->block)->owner);

        g_array_append_vals (
            lost,
            &(StkLostBlock){ row->slot, owner->is_recorded ? owner->first_edge : STK_NO_SLOT }, 1);
      }
}

static StkLeakCheck
examine (Check *self, GArray *lost)
{
  const StkLeakQuery *query = self->query;

  if (!stk_blocks_walk_arenas (&self->blocks, &self->space, query->layout->malloc_code))
    return STK_LEAK_CHECK_ODD_HEAP;
  if (!add_roots (self))
    return STK_LEAK_CHECK_DENIED;
  g_tree_foreach (query->mappings, add_mapping, self);
  stk_blocks_find_large (&self->blocks, &self->space);
  if (!read_live_set (self))
    return STK_LEAK_CHECK_ODD_HEAP;

  stk_blocks_mark (&self->blocks, &self->space, self->more_roots, self->pointers);
  if (self->space.has_failed)
    return STK_LEAK_CHECK_DENIED;
  list_lost (self, lost);
  g_tree_foreach (query->mappings, judge_mapping, self);
  return STK_LEAK_CHECK_AT_EXIT;
}

static StkLeakCheck
try_once (const StkLeakQuery *query, pid_t tid, gboolean is_last, GArray *lost)
{
  g_autoptr (GArray) threads = g_array_new (FALSE, FALSE, sizeof (StkThreadRoots));
  g_autoptr (GArray) more_roots = g_array_new (FALSE, FALSE, sizeof (StkAddressRange));
  g_autoptr (GArray) pointers = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GArray) recorded = g_array_new (FALSE, FALSE, sizeof (Recorded));
  Check self = { query, .threads = threads, more_roots, pointers, recorded };
  g_auto (StkPause) pause = { 0 };
  StkLeakCheck result = STK_LEAK_CHECK_DENIED;

  if (!stk_pause_begin (&pause, query->region, query->image, query->pid, query->waiting_tid))
    return STK_LEAK_CHECK_NOT_PAUSED;
  /* A thread that libc has made for itself may never look started. */
  if (!stk_pause_list_roots (&pause, threads) && !is_last)
    return STK_LEAK_CHECK_ODD_HEAP;
  if (query->waiting_tid != 0)
    g_array_append_val (threads, query->waiting);

  stk_blocks_init (&self.blocks);
  if (stk_space_open (&self.space, tid, &query->region->n_rounds))
    result = examine (&self, lost);
  if (!stk_pause_has_held (&pause))
    result = STK_LEAK_CHECK_NOT_PAUSED;
  stk_pause_clear (&pause);
  stk_space_clear (&self.space);
  stk_blocks_clear (&self.blocks);
  return result;
}

StkLeakCheck
stk_leak_check_run (const StkLeakQuery *query, GArray *lost)
{
  pid_t tid =
      query->waiting_tid != 0 ? query->waiting_tid : stk_proc_find_living_thread (query->pid);
  g_autoptr (GArray) areas = stk_smaps_read_without_sizes (tid);
  StkLeakCheck result = STK_LEAK_CHECK_ODD_HEAP;
  guint own = stk_smaps_find (areas, query->layout->region.start);

  /* Nor is a signal sent to a process that has become another program, or is not the one at all. */
  if (own == areas->len || g_array_index (areas, StkArea, own).start != query->layout->region.start
      || !g_str_has_prefix (g_array_index (areas, StkArea, own).path, "/SYSV"))
    return STK_LEAK_CHECK_DENIED;
  if (hides_pointers (areas))
    return STK_LEAK_CHECK_HIDDEN_POINTERS;
  if (!has_room (query->pid))
    return STK_LEAK_CHECK_SKIPPED;

  for (guint i = 0; i < MAX_TRIES && result == STK_LEAK_CHECK_ODD_HEAP; i++)
    {
      g_usleep (i > 0 ? TIME_TO_MOVE_ON_US : 0);
      result = try_once (query, tid, i == MAX_TRIES - 1, lost);
    }
  return result;
}
