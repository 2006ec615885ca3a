#include "record/sources/agent/leaks/leaks.h"

#include "base/procfs.h"
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/agent/leaks/check.h"

/* A build has thousands of processes, so checking others than the command may take only so long. */
#define FIRST_ALLOWANCE (100 * STK_MILLISECOND)
#define RUN_PER_CHECKING 100
/* A program that has been checked before gets a turn only while this part of the time is unused. */
#define REPEAT_ALLOWANCE (15 * STK_MILLISECOND)
#define RUN_PER_REPEATING 400
#define TIME_TO_NOTICE STK_MILLISECOND
#define TIME_AT_STOP (3 * STK_SECOND)
/* If more of the lost blocks than this get freed after all, the program hides its pointers. */
#define MAX_FREED_SHARE 0.1
#define AMBIGUOUS G_MAXUINT32

typedef struct
{
  StkImage *image;
  StkLayoutMessage layout;
  gboolean is_sandboxed;
  gboolean was_stopped;
  GTree *mappings;
  GTree *threads;

  StkLeakCheck result;
  GArray *lost;
  gint64 checked_ns;
  gint64 teardown_ns; /* when it began, or 0 */
} ImageLeaks;

struct _StkLeaks
{
  StkSession *session;
  StkBuilder *builder;
  StkRegion *region;
  StkFindBlockFunc find_block;
  gpointer data;
  GHashTable *images;
  GHashTable *checked_names; /* of processes, as string ids */
  ImageLeaks *checked;       /* at the moment */
  gint64 spent_ns;
};

/* Ranges that overlap are equal. */
static int
compare_holdings (gconstpointer a, gconstpointer b, gpointer data)
{
  const StkAddressRange *x = a, *y = b;

  return (x->start >= y->end) - (y->start >= x->end);
}

static void
free_image (gpointer data)
{
  ImageLeaks *leaks = data;

  g_tree_unref (leaks->mappings);
  g_tree_unref (leaks->threads);
  g_array_unref (leaks->lost);
  g_free (leaks);
}

static void
add_image (StkLeaks *self, StkImage *image, const StkLayoutMessage *layout)
{
  ImageLeaks *leaks = g_new0 (ImageLeaks, 1);

  leaks->image = image;
  leaks->layout = *layout;
  leaks->mappings = g_tree_new_full (compare_holdings, NULL, g_free, NULL);
  leaks->threads = g_tree_new_full (compare_holdings, NULL, g_free, NULL);
  leaks->lost = g_array_new (FALSE, FALSE, sizeof (StkLostBlock));
  leaks->result = layout->header.value ? STK_LEAK_CHECK_KILLED : STK_LEAK_CHECK_OTHER_ALLOCATOR;
  g_hash_table_insert (self->images, image, leaks);
  if (image->id == 1)
    self->region->heap.leaks.command_pid = image->pid;
}

static void
add_holding (GTree *tree, StkHolding holding)
{
  StkHolding *copy;

  if (holding.range.start >= holding.range.end)
    return;
  copy = g_memdup2 (&holding, sizeof holding);
  g_tree_replace (tree, copy, copy);
}

/* The program may find one piece of a mapping from another, so pieces are never lost. */
static void
cut_out (GTree *tree, StkAddressRange range, gboolean is_replaced)
{
  for (const StkHolding *found; (found = g_tree_lookup (tree, &range)) != NULL;)
    {
      StkHolding before = *found, after = *found;

      g_tree_remove (tree, found);
      before.range.end = range.start;
      after.range.start = range.end;
      before.loss.bytes = after.loss.bytes = 0;
      if (is_replaced || (before.range.start < range.start && range.end < after.range.end))
        before.kind = after.kind = STK_MAPPING_PLACED;
      add_holding (tree, before);
      add_holding (tree, after);
    }
}

static void
handle_range (ImageLeaks *leaks, StkSender *sender, const StkRangeMessage *message, gint64 time_ns)
{
  StkStackId stack = stk_image_find_stack (sender->image, message->stack).stack;
  StkHolding holding = { message->range,
                         { time_ns, .count = 1, .stack = stack, .own_stack = stack,
                           .thread = sender->thread, .kind = STK_LOSS_MAPPING },
                         message->header.value };

  if (message->header.kind == STK_MESSAGE_LEAKS_THREAD)
    {
      holding.range.end = holding.range.start + 1;
      holding.loss.kind = STK_LOSS_THREAD;
      add_holding (leaks->threads, holding);
      return;
    }
  if (holding.range.start >= holding.range.end || holding.range.end > STK_LIVE_ADDRESS_MASK)
    return;
  cut_out (leaks->mappings, holding.range, message->header.kind == STK_MESSAGE_LEAKS_MAP);
  if (message->header.kind == STK_MESSAGE_LEAKS_MAP)
    add_holding (leaks->mappings, holding);
}

static gint64
get_size (gpointer data, guint32 slot)
{
  StkLeaks *self = data;
  const StkAllocation *block = self->find_block (self->data, self->checked->image, slot);

  return block != NULL ? (gint64) block->size : -1;
}

static void
check (StkLeaks *self, ImageLeaks *leaks, pid_t waiting_tid, StkThreadRoots waiting)
{
  StkLeakQuery query = {
    self->region, leaks->image->id, leaks->image->pid, &leaks->layout, waiting_tid,
    waiting,      leaks->mappings,  leaks->threads,    get_size,       self
  };

  self->checked = leaks;
  g_array_set_size (leaks->lost, 0);
  if (!stk_session_may_follow (self->session, query.pid)
      || (leaks->is_sandboxed && (waiting_tid == 0 || stk_proc_count_threads (query.pid) > 1)))
    leaks->result = STK_LEAK_CHECK_DENIED;
  else
    leaks->result = stk_leak_check_run (&query, leaks->lost);
  leaks->checked_ns = stk_session_get_time (self->session);
}

static gboolean
is_time_left (StkLeaks *self)
{
  return stk_session_get_options (self->session)->heap_mode == STK_HEAP_MODE_EXACT
         || self->spent_ns
                < FIRST_ALLOWANCE + stk_session_get_time (self->session) / RUN_PER_CHECKING;
}

static gboolean
may_check_child (StkLeaks *self, const StkImage *image)
{
  StkStringId name = stk_builder_peek (self->builder)->processes[image->process].name;

  return is_time_left (self)
         && (g_hash_table_add (self->checked_names, GUINT_TO_POINTER (name))
             || stk_session_get_options (self->session)->budget_percent == 0
             || stk_session_get_options (self->session)->heap_mode == STK_HEAP_MODE_EXACT
             || self->spent_ns
                    < REPEAT_ALLOWANCE + stk_session_get_time (self->session) / RUN_PER_REPEATING);
}

static void
handle_exit (StkLeaks *self, ImageLeaks *leaks, StkSender *sender, const StkExitMessage *message)
{
  StkLeakControl *control = &self->region->heap.leaks;
  _Atomic uint8_t *is_waiting = &control->is_waiting[sender->ring_index];
  gint64 start_ns = stk_session_get_time (self->session);
  /* If the signal is the recorder's own, its check came just before. */
  gboolean is_done =
      message->is_interrupted && leaks->was_stopped && leaks->result == STK_LEAK_CHECK_AT_EXIT;

  leaks->was_stopped |= message->is_interrupted != 0;
  if (message->header.value && *is_waiting && !is_done
      && (control->command_pid == (guint32) sender->image->pid
          || may_check_child (self, sender->image)))
    {
      check (self, leaks, sender->tid, message->roots);
      if (!*is_waiting)
        leaks->result = STK_LEAK_CHECK_NOT_PAUSED;
      self->spent_ns += leaks->checked_ns - start_ns;
    }
  else if (leaks->result == STK_LEAK_CHECK_KILLED)
    leaks->result = STK_LEAK_CHECK_SKIPPED;
  if (message->header.value)
    {
      /* A process that is turned away has waited too. */
      self->spent_ns += TIME_TO_NOTICE;
      *is_waiting = FALSE;
    }
}

/* Most programs die of the signal that stops a recording, so this comes before it. */
static void
check_all (gpointer data)
{
  StkLeaks *self = data;
  gint64 deadline_ns = stk_session_get_time (self->session) + TIME_AT_STOP;
  GHashTableIter iter;
  ImageLeaks *leaks;

  g_hash_table_iter_init (&iter, self->images);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &leaks))
    {
      leaks->was_stopped = TRUE;
      stk_leaks_begin_teardown (self, leaks->image, deadline_ns - TIME_AT_STOP);
      if (leaks->result == STK_LEAK_CHECK_KILLED && leaks->image->exec_ns < 0
          && !stk_tasks_has_process_ended (stk_session_get_tasks (self->session),
                                           leaks->image->process)
          && stk_session_get_time (self->session) < deadline_ns)
        check (self, leaks, 0, (StkThreadRoots){ 0 });
    }
}

void
stk_leaks_handle (StkLeaks *self, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  ImageLeaks *leaks = g_hash_table_lookup (self->images, sender->image);

  if (message->kind == STK_MESSAGE_LEAKS_EXIT)
    stk_leaks_begin_teardown (self, sender->image, time_ns);
  if (message->kind == STK_MESSAGE_LEAKS_LAYOUT && STK_MESSAGE_AS (StkLayoutMessage, message))
    add_image (self, sender->image, (const StkLayoutMessage *) message);
  else if (leaks == NULL && message->kind == STK_MESSAGE_LEAKS_EXIT)
    self->region->heap.leaks.is_waiting[sender->ring_index] = FALSE;
  else if (leaks == NULL)
    return;
  else if (message->kind == STK_MESSAGE_LEAKS_SANDBOXED)
    leaks->is_sandboxed = TRUE;
  else if (message->kind == STK_MESSAGE_LEAKS_EXIT && STK_MESSAGE_AS (StkExitMessage, message))
    handle_exit (self, leaks, sender, (const StkExitMessage *) message);
  else if (message->kind < STK_MESSAGE_LEAKS_EXIT && STK_MESSAGE_AS (StkRangeMessage, message))
    handle_range (leaks, sender, (const StkRangeMessage *) message, time_ns);
  self->region->heap.leaks.checks_children = is_time_left (self);
}

static const StkAllocation *
find_lost (StkLeaks *self, const ImageLeaks *leaks, guint32 slot)
{
  const StkAllocation *block =
      slot != STK_NO_SLOT ? self->find_block (self->data, leaks->image, slot) : NULL;

  return block != NULL && block->time_ns <= leaks->checked_ns ? block : NULL;
}

/* Sampling may have passed over a block's owner. If all known owners of blocks from the same stack
 * agree, it is taken to be like them. Returns how many blocks are still there.
 */
static guint
learn_owners (StkLeaks *self, const ImageLeaks *leaks, GHashTable *owners)
{
  guint n_left = 0;

  for (guint i = 0; i < leaks->lost->len; i++)
    {
      const StkLostBlock *lost = &g_array_index (leaks->lost, StkLostBlock, i);
      const StkAllocation *block = find_lost (self, leaks, lost->slot);
      const StkAllocation *owner = find_lost (self, leaks, lost->owner_slot);
      guint known;

      n_left += block != NULL;
      if (block == NULL || owner == NULL || owner == block)
        continue;
      known = GPOINTER_TO_UINT (g_hash_table_lookup (owners, GUINT_TO_POINTER (block->stack)));
      g_hash_table_insert (
          owners, GUINT_TO_POINTER (block->stack),
          GUINT_TO_POINTER (known == 0 || known == owner->stack ? owner->stack : AMBIGUOUS));
    }
  return n_left;
}

static gboolean
add_lost_blocks (StkLeaks *self, const ImageLeaks *leaks)
{
  g_autoptr (GHashTable) owners = g_hash_table_new (NULL, NULL);

  if (learn_owners (self, leaks, owners) < (1 - MAX_FREED_SHARE) * leaks->lost->len)
    return FALSE;

  for (guint i = 0; i < leaks->lost->len; i++)
    {
      const StkLostBlock *lost = &g_array_index (leaks->lost, StkLostBlock, i);
      const StkAllocation *block = find_lost (self, leaks, lost->slot);
      const StkAllocation *owner = find_lost (self, leaks, lost->owner_slot);
      StkStackId stack;

      if (block == NULL)
        continue;
      stack =
          owner != NULL
              ? owner->stack
              : GPOINTER_TO_UINT (g_hash_table_lookup (owners, GUINT_TO_POINTER (block->stack)));
      stk_builder_add_loss (self->builder,
                            &(StkLoss){ block->time_ns, block->bytes, block->count,
                                        stack != 0 && stack != AMBIGUOUS ? stack : block->stack,
                                        block->stack, block->thread,
                                        owner == block ? STK_LOSS_BLOCK : STK_LOSS_INDIRECT });
    }
  return TRUE;
}

static gboolean
list_if_lost (gpointer key, gpointer value, gpointer holdings)
{
  if (((StkHolding *) key)->loss.bytes > 0)
    g_ptr_array_add (holdings, key);
  return FALSE;
}

/* A file that is mapped once and left to the exit costs nothing: the kernel can drop its pages. */
static void
add_lost_holdings (StkLeaks *self, const ImageLeaks *leaks)
{
  g_autoptr (GPtrArray) holdings = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) repeated = g_hash_table_new (NULL, NULL);

  g_tree_foreach (leaks->mappings, list_if_lost, holdings);
  g_tree_foreach (leaks->threads, list_if_lost, holdings);
  for (guint i = 0; i < holdings->len; i++)
    {
      gpointer stack = GUINT_TO_POINTER (((StkHolding *) holdings->pdata[i])->loss.stack);

      if (!g_hash_table_add (seen, stack))
        g_hash_table_add (repeated, stack);
    }
  for (guint i = 0; i < holdings->len; i++)
    {
      const StkHolding *holding = holdings->pdata[i];

      if (holding->kind != STK_MAPPING_FILE
          || g_hash_table_contains (repeated, GUINT_TO_POINTER (holding->loss.stack)))
        stk_builder_add_loss (self->builder, &holding->loss);
    }
}

void
stk_leaks_begin_teardown (StkLeaks *self, StkImage *image, gint64 time_ns)
{
  ImageLeaks *leaks = g_hash_table_lookup (self->images, image);

  if (leaks != NULL && leaks->teardown_ns == 0)
    leaks->teardown_ns = time_ns;
}

void
stk_leaks_end_image (
    StkLeaks *self, StkImage *image, gint64 time_ns, gboolean is_exec, gboolean has_gaps)
{
  ImageLeaks *leaks = g_hash_table_lookup (self->images, image);
  StkLeakCheck result = leaks != NULL ? leaks->result : STK_LEAK_CHECK_NONE;

  if (result == STK_LEAK_CHECK_AT_EXIT && !is_exec)
    {
      if (has_gaps)
        result = STK_LEAK_CHECK_INCOMPLETE;
      else if (!add_lost_blocks (self, leaks))
        result = STK_LEAK_CHECK_HIDDEN_POINTERS;
      else
        {
          add_lost_holdings (self, leaks);
          stk_builder_get_info (self->builder)->data |= STK_DATA_LOSSES;
          result = leaks->was_stopped ? STK_LEAK_CHECK_AT_STOP : result;
        }
    }
  if (leaks != NULL && !is_exec && image->process != 0)
    {
      StkProcess *process = stk_builder_edit_process (self->builder, image->process);

      process->leak_check = result;
      if (leaks->teardown_ns != 0)
        process->teardown_ns =
            MAX (MIN (MAX (time_ns, leaks->checked_ns), process->end_ns) - leaks->teardown_ns, 0);
    }
  g_hash_table_remove (self->images, image);
}

StkLeaks *
stk_leaks_new (StkSession *session, StkRegion *region, StkFindBlockFunc find_block, gpointer data)
{
  StkLeaks *self = g_new (StkLeaks, 1);

  *self = (StkLeaks){ session,
                      stk_session_get_builder (session),
                      region,
                      find_block,
                      data,
                      g_hash_table_new_full (NULL, NULL, NULL, free_image),
                      g_hash_table_new (NULL, NULL) };
  region->heap.leaks.checks_children = TRUE;
  stk_session_add_stop_hook (session, check_all, self);
  return self;
}

void
stk_leaks_free (StkLeaks *self)
{
  stk_session_remove_stop_hook (self->session, self);
  g_hash_table_unref (self->checked_names);
  g_hash_table_unref (self->images);
  g_free (self);
}
