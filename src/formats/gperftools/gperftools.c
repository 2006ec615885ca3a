/* The CPU and heap profiles of gperftools: stacks of addresses, then the text of /proc/self/maps.
 *
 * CPU, in machine words:  0 3 0 PERIOD 0, then COUNT DEPTH ADDRESS… for each stack, then 0 1 0.
 * Heap, as text:          LIVE_COUNT: LIVE_BYTES [COUNT: BYTES] @ ADDRESS…
 */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/cursor.h"
#include "formats/format.h"
#include "formats/gperftools/address-stacks.h"

/* These were pprof's first formats, and its name is the one that they go by. */
#define FORMAT_NAME "pprof"
#define HEAP_HEADING "heap profile:"

typedef struct
{
  StkAddressStack stack;
  guint64 numbers[STK_N_HEAP_NUMBERS];
} Entry;

typedef struct
{
  StkCursor cursor;
  gsize word_size;
} Words;

static guint64
read_word (Words *words)
{
  return words->word_size == 8 ? stk_cursor_read_u64 (&words->cursor)
                               : stk_cursor_read_u32 (&words->cursor);
}

/* The header tells the size and the byte order of words. Leaves @words after it. */
static gboolean
read_cpu_header (const guint8 *bytes, gsize size, Words *words, guint64 *period_us)
{
  for (guint layout = 0; layout < 4; layout++)
    {
      guint64 header[5];

      *words = (Words){ stk_cursor_make (bytes, size, 0), layout & 1 ? 4 : 8 };
      words->cursor.swapped = layout >> 1;
      for (gsize i = 0; i < G_N_ELEMENTS (header); i++)
        header[i] = read_word (words);

      *period_us = header[3];
      if (!words->cursor.overrun && header[0] == 0 && header[1] == 3 && header[2] == 0
          && header[3] > 0 && header[4] == 0)
        return TRUE;
    }
  return FALSE;
}

static gboolean
recognise_cpu (const StkHead *head)
{
  guint64 period_us;
  Words words;

  return read_cpu_header (head->bytes, head->size, &words, &period_us);
}

/* Takes the next @count words of the input. Returns FALSE if it ends first. */
static gboolean
take_words (StkAddressStacks *self, Words *words, gsize count)
{
  gboolean swapped = words->cursor.swapped;
  gsize size;
  const guint8 *bytes = stk_input_peek (self->import->input, count * words->word_size, &size);

  words->cursor = stk_cursor_make (bytes, size, 0);
  words->cursor.swapped = swapped;
  return size >= count * words->word_size
         && stk_input_skip (self->import->input, count * words->word_size);
}

static gboolean
read_cpu_entries (StkAddressStacks *self, GArray *entries, Words *words, GError **error)
{
  while (take_words (self, words, 2))
    {
      Entry entry = { { self->addresses->len }, { read_word (words) } };
      guint64 depth = read_word (words), leaf = 0;

      if (!stk_check_stack_depth (depth, error))
        return FALSE;
      if (!take_words (self, words, depth))
        break;

      for (guint64 i = 0; i < depth; i++)
        {
          guint64 address = read_word (words);

          /* Some unwinders report the interrupted address again, as its own caller. */
          if (i != 1 || address != leaf)
            g_array_append_val (self->addresses, address);
          leaf = address;
        }
      if (entry.numbers[0] == 0 && depth == 1 && leaf == 0)
        {
          stk_address_stacks_read_mappings (self);
          return TRUE;
        }
      entry.stack.depth = self->addresses->len - entry.stack.first;
      g_array_append_val (entries, entry);
    }

  stk_import_mark_truncated (self->import, stk_input_get_offset (self->import->input));
  return TRUE;
}

static gboolean
read_cpu (StkImport *import, GError **error)
{
  g_auto (StkAddressStacks) self = stk_address_stacks_make (import);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  guint64 period_us;
  Words words;
  gsize size;
  const guint8 *head = stk_input_peek (import->input, 5 * sizeof (guint64), &size);

  stk_builder_set_format (import->builder, FORMAT_NAME);
  read_cpu_header (head, size, &words, &period_us);
  stk_input_skip (import->input, 5 * words.word_size);
  if (!read_cpu_entries (&self, entries, &words, error))
    return FALSE;

  stk_builder_get_info (import->builder)->data = STK_DATA_SAMPLES | STK_DATA_CPU;
  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *entry = &g_array_index (entries, Entry, i);
      StkSample sample = { .stack = stk_address_stacks_intern (&self, entry->stack, 0),
                           .count = MIN (entry->numbers[0], G_MAXUINT32) };

      sample.weight_ns = stk_scale ((double) sample.count * (double) period_us, STK_NS_PER_US);
      stk_builder_add_sample (import->builder, &sample);
    }
  stk_resolver_finish (self.resolver, import->cancellable);
  return TRUE;
}

static gboolean
recognise_heap (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;

  return stk_str_take_content_line (&lines, &line) && stk_str_has_prefix (line, HEAP_HEADING)
         && stk_str_find (line, '@') != NULL;
}

/* Leaves what follows the "@". */
static gboolean
take_heap_numbers (StkStr *line, guint64 *numbers)
{
  return stk_take_heap_numbers (line, numbers) && stk_str_equals (stk_str_take_word (line), "@");
}

static gboolean
read_heap_entries (StkAddressStacks *self, GArray *entries, GError **error)
{
  StkStr line;

  while (stk_address_stacks_read_line (self, &line))
    {
      Entry entry = { 0 };

      if (take_heap_numbers (&line, entry.numbers)
          && stk_address_stacks_parse (self, line, &entry.stack))
        g_array_append_val (entries, entry);
      else
        stk_import_skip_line (self->import);
      if (!stk_check_stack_depth (entry.stack.depth, error))
        return FALSE;
    }
  return TRUE;
}

/* The mean number of bytes between samples, or 0 if every block was recorded. */
static double
get_sampling_interval (const char *kind)
{
  const char *slash = strchr (kind, '/');
  double interval = slash != NULL ? (double) g_ascii_strtoull (slash + 1, NULL, 10) : 0;

  /* The first version gives the longest distance instead. */
  if (g_str_has_prefix (kind, "heap/"))
    interval /= 2;
  return interval > 1 && !g_str_has_prefix (kind, "heapprofile") ? interval : 0;
}

static gboolean
read_heap (StkImport *import, GError **error)
{
  g_auto (StkAddressStacks) self = stk_address_stacks_make (import);
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  g_autofree char *kind = NULL;
  StkColumnId columns[STK_N_HEAP_NUMBERS];
  guint64 totals[STK_N_HEAP_NUMBERS];
  guint n_columns;
  double interval;
  StkStr line = stk_str_of ("");

  stk_builder_set_format (import->builder, FORMAT_NAME);
  while (!stk_str_has_prefix (line, HEAP_HEADING) && stk_import_read_line (import, &line))
    ;
  stk_str_take_until (&line, ':');
  if (!take_heap_numbers (&line, totals))
    return stk_fail_damaged (error, _ ("its first line lacks the four totals"));
  interval = get_sampling_interval (kind = stk_str_dup (line));
  if (!read_heap_entries (&self, entries, error))
    return FALSE;

  /* A sample of the live heap knows nothing of what was freed, and gives 0 for all allocations. */
  n_columns = totals[2] > 0 ? STK_N_HEAP_NUMBERS : 2;
  for (guint i = 0; i < n_columns; i++)
    columns[i] = stk_intern_heap_column (import->builder, i, interval > 0);
  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *entry = &g_array_index (entries, Entry, i);
      StkValue row = { .stack = stk_address_stacks_intern (&self, entry->stack,
                                                           STK_ADDRESSES_FIRST_RETURNS) };

      for (guint j = 0; j < n_columns; j++)
        {
          row.column = columns[j];
          row.value = stk_round (trunc (stk_scale_heap_number (entry->numbers, j, interval)));
          if (row.value != 0)
            stk_builder_add_value (import->builder, &row);
        }
    }
  stk_resolver_finish (self.resolver, import->cancellable);
  return TRUE;
}

const StkFormat stk_format_gperftools_cpu = {
  .name = "gperftools",
  .title = N_ ("gperftools CPU profile"),
  .recognise = recognise_cpu,
  .read = read_cpu,
};

const StkFormat stk_format_gperftools_heap = {
  .name = "gperftools",
  .title = N_ ("gperftools heap profile"),
  .recognise = recognise_heap,
  .read = read_heap,
};
