/* jemalloc's heap profiles: stacks of addresses, each with its totals and then those of each
 * thread, and at the end the text of /proc/self/maps.
 *
 *   heap_v2/524288
 *     t0: 42: 13189440 [0: 0] main      threads, with their names
 *   @ 0x7fb9a50a2630 0x557ffc564413
 *     t*: 40: 13107200 [0: 0]           blocks and bytes in use, then all that were allocated
 *     t0: 40: 13107200 [0: 0]
 *   MAPPED_LIBRARIES:
 *
 * The numbers are scaled as jeprof scales them.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "formats/format.h"
#include "formats/gperftools/address-stacks.h"

#define HEADING "heap_v2/"

typedef struct
{
  StkAddressStack stack;
  gboolean is_total; /* the entries of its threads follow */
  StkThreadId thread;
  guint64 numbers[STK_N_HEAP_NUMBERS];
} Entry;

typedef struct
{
  StkAddressStacks *stacks;
  StkBuilder *builder;
  StkIdMap threads; /* by their numbers */
  GArray *entries;
  double interval;
  StkColumnId columns[STK_N_HEAP_NUMBERS];
  double remainders[STK_N_HEAP_NUMBERS];
} Reader;

static gboolean
recognise_jemalloc (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;

  return stk_str_take_content_line (&lines, &line) && stk_str_has_prefix (line, HEADING);
}

static gboolean
read_counts (Reader *self, StkStr line, StkAddressStack stack)
{
  StkStr id = stk_str_take_until (&line, ':');
  Entry entry = { stack, stk_str_equals (id, "t*") };
  guint64 number = 0;

  if (!stk_str_has_prefix (id, "t") || !stk_take_heap_numbers (&line, entry.numbers)
      || (!entry.is_total
          && !stk_str_parse_integer ((StkStr){ id.start + 1, id.end }, 10, &number)))
    return FALSE;
  if (!entry.is_total)
    {
      StkThreadId *thread = stk_id_map_slot (&self->threads, number, 0);

      if (*thread == 0)
        *thread = stk_builder_add_thread (self->builder, 0, stk_to_signed (number), NULL, 0);
      entry.thread = *thread;
    }
  if (entry.thread != 0 && !stk_str_is_empty (line))
    {
      StkStringId name = stk_str_intern (line, self->builder);

      stk_builder_edit_thread (self->builder, entry.thread)->name = name;
    }
  if (stack.depth > 0)
    g_array_append_val (self->entries, entry);
  return TRUE;
}

static gboolean
is_allocator (const StkProfile *profile, StkFrameId id)
{
  static const char *const names[] = { "malloc",   "calloc",         "realloc",
                                       "memalign", "posix_memalign", "aligned_alloc",
                                       "valloc",   "pvalloc",        "mallocx",
                                       "rallocx",  "xallocx",        "malloc_default",
                                       NULL };
  static const char *const starts[] = { "je_", "_rjem_", "operator new", "prof_backtrace" };
  const StkFrame *frame = &profile->frames[id];
  const char *name = "";

  for (StkLocationId at = frame->location; at != 0; at = profile->locations[at].inlined_into)
    name = stk_profile_get_function_name (profile, profile->locations[at].function);
  for (guint i = 0; i < G_N_ELEMENTS (starts); i++)
    if (g_str_has_prefix (name, starts[i]))
      return TRUE;
  return g_strv_contains (names, name)
         || g_str_has_prefix (profile->strings[profile->modules[frame->module].name],
                              "libjemalloc");
}

/* A stack starts deep inside jemalloc, and only its caller is of interest. */
static StkStackId
leave_allocator (const StkProfile *profile, StkStackId stack)
{
  StkStackId caller = stack;

  for (; stack != 0; stack = profile->stacks[stack].parent)
    if (is_allocator (profile, profile->stacks[stack].frame))
      caller = profile->stacks[stack].parent;
  return caller;
}

/* A stack's total is scaled as a whole, and its threads get their shares of that. */
static void
add_values (Reader *self, const Entry *total, const Entry *end)
{
  StkStackId stack =
      stk_address_stacks_intern (self->stacks, total->stack, STK_ADDRESSES_FIRST_RETURNS);
  StkValue row = { .stack = leave_allocator (stk_builder_peek (self->builder), stack) };

  for (guint i = 0; i < STK_N_HEAP_NUMBERS; i++)
    {
      gint64 whole = stk_to_signed (total->numbers[i]), n_shared = 0, given = 0;
      gint64 scaled = stk_round_with_carry (
          stk_scale_heap_number (total->numbers, i, self->interval), &self->remainders[i]);

      if (whole > 0 && self->columns[i] == 0)
        self->columns[i] = stk_intern_heap_column (self->builder, i, self->interval > 1);
      row.column = self->columns[i];
      for (const Entry *part = total + 1; whole > 0 && part <= end; part++)
        {
          gboolean is_rest = part == end || part->is_total;

          n_shared = is_rest ? whole : stk_add (n_shared, stk_to_signed (part->numbers[i]));
          row.thread = is_rest ? 0 : part->thread;
          row.value = stk_share_before (scaled, 0, whole, n_shared) - given;
          given += row.value;
          if (row.value != 0)
            stk_builder_add_value (self->builder, &row);
          if (is_rest)
            break;
        }
    }
}

static gboolean
read_lines (Reader *self, StkImport *import, GError **error)
{
  StkAddressStack stack = { 0 };
  const Entry *entries;
  StkStr line;

  while (stk_address_stacks_read_line (self->stacks, &line))
    {
      if (stk_str_has_prefix (line, HEADING))
        stk_str_parse_real ((StkStr){ line.start + strlen (HEADING), line.end }, &self->interval);
      else if (*line.start == '@'
                   ? !stk_address_stacks_parse (self->stacks, (StkStr){ line.start + 1, line.end },
                                                &stack)
                   : !stk_str_has_prefix (line, "f:") && !read_counts (self, line, stack))
        return stk_fail_at_line (import, error);
      if (!stk_check_stack_depth (stack.depth, error))
        return FALSE;
    }

  for (guint i = 0; i < 2; i++)
    self->columns[i] = stk_intern_heap_column (self->builder, i, self->interval > 1);
  entries = (const Entry *) self->entries->data;
  for (guint i = 0; i < self->entries->len; i++)
    if (entries[i].is_total)
      add_values (self, &entries[i], entries + self->entries->len);
  stk_resolver_finish (self->stacks->resolver, import->cancellable);
  return TRUE;
}

static gboolean
read_jemalloc (StkImport *import, GError **error)
{
  g_auto (StkAddressStacks) stacks = stk_address_stacks_make (import);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  Reader self = { &stacks, import->builder, .entries = entries };
  gboolean is_read;

  stk_id_map_init (&self.threads);
  is_read = read_lines (&self, import, error);
  stk_id_map_clear (&self.threads);
  return is_read;
}

const StkFormat stk_format_jemalloc = {
  .name = "jemalloc",
  .title = N_ ("jemalloc heap profile"),
  .recognise = recognise_jemalloc,
  .read = read_jemalloc,
};
