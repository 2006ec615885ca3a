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
#include "formats/io/import.h"
#include "formats/io/naming.h"
#include "formats/io/str.h"
#include "stacks/resolver.h"

#define HEAP_HEADING "heap profile:"
#define N_HEAP_NUMBERS 4

/* The stacks wait for the mappings, which come last. */
typedef struct
{
  guint first_address;
  guint depth;
  guint64 numbers[N_HEAP_NUMBERS];
} Entry;

typedef struct
{
  StkImport *import;
  StkResolver *resolver;
  GArray *entries;
  GArray *addresses;
} Reader;

typedef struct
{
  StkCursor cursor;
  gsize word_size;
} Words;

static Reader
make_reader (StkImport *import)
{
  g_autoptr (StkDebugSearch) search = stk_import_make_search (import);

  /* These were pprof's first formats, and its name is the one that they go by. */
  stk_builder_set_format (import->builder, "pprof");
  import->naming = STK_NAMING_DONE;
  return (Reader){ import, stk_resolver_new_for_file (import->builder, search, import->cancellable),
                   g_array_new (FALSE, FALSE, sizeof (Entry)),
                   g_array_new (FALSE, FALSE, sizeof (guint64)) };
}

static void
clear_reader (Reader *self)
{
  g_array_unref (self->addresses);
  g_array_unref (self->entries);
  stk_resolver_free (self->resolver);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Reader, clear_reader)

static void
read_mappings (Reader *self)
{
  StkInput *input = self->import->input;
  gboolean has_mappings = FALSE;
  StkStr line;

  while (stk_import_read_line (self->import, &line))
    {
      g_autofree char *text = stk_str_dup (line);
      StkMapping mapping;

      if (!stk_mapping_parse (text, &mapping))
        continue;
      stk_resolver_map (self->resolver, 0, 0, &mapping);
      has_mappings = TRUE;
      if (!stk_import_may_continue (self->import, stk_resolver_take_work (self->resolver)))
        break;
    }
  if (!has_mappings)
    stk_import_mark_truncated (self->import, stk_input_get_offset (input));
}

static StkStackId
intern_stack (Reader *self, const Entry *entry, StkAddressesFlags flags)
{
  if (entry->depth == 0 || !stk_import_has_room_for_stack (self->import, entry->depth)
      || !stk_import_may_continue (self->import, (gsize) entry->depth * 64))
    return 0;
  return stk_resolver_intern_stack (self->resolver, 0, 0,
                                    &g_array_index (self->addresses, guint64, entry->first_address),
                                    entry->depth, STK_ADDRESSES_CALLERS_RETURN | flags);
}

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
take_words (Reader *self, Words *words, gsize count)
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
read_cpu_entries (Reader *self, Words *words, GError **error)
{
  while (take_words (self, words, 2))
    {
      Entry entry = { .first_address = self->addresses->len, .numbers = { read_word (words) } };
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
          read_mappings (self);
          return TRUE;
        }
      entry.depth = self->addresses->len - entry.first_address;
      g_array_append_val (self->entries, entry);
    }

  stk_import_mark_truncated (self->import, stk_input_get_offset (self->import->input));
  return TRUE;
}

static gboolean
read_cpu (StkImport *import, GError **error)
{
  g_auto (Reader) self = make_reader (import);
  guint64 period_us;
  Words words;
  gsize size;
  const guint8 *head = stk_input_peek (import->input, 5 * sizeof (guint64), &size);

  read_cpu_header (head, size, &words, &period_us);
  stk_input_skip (import->input, 5 * words.word_size);
  if (!read_cpu_entries (&self, &words, error))
    return FALSE;

  stk_builder_get_info (import->builder)->data = STK_DATA_SAMPLES | STK_DATA_CPU;
  for (guint i = 0; i < self.entries->len; i++)
    {
      const Entry *entry = &g_array_index (self.entries, Entry, i);
      StkSample sample = { .stack = intern_stack (&self, entry, 0),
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

/* Returns what follows the "@", or NULL. */
static const char *
parse_heap_numbers (const char *text, guint64 *numbers)
{
  for (guint i = 0; i < N_HEAP_NUMBERS; i++)
    {
      char *end;

      text += strspn (text, " \t:[");
      if (!g_ascii_isdigit (*text))
        return NULL;
      numbers[i] = g_ascii_strtoull (text, &end, 10);
      text = end;
    }
  text += strspn (text, " \t]");
  return *text == '@' ? text + 1 + strspn (text + 1, " \t") : NULL;
}

static gboolean
parse_heap_entry (Reader *self, const char *line)
{
  Entry entry = { .first_address = self->addresses->len };
  const char *text = parse_heap_numbers (line, entry.numbers);

  for (char *end; text != NULL && *text != '\0'
                  && self->addresses->len - entry.first_address <= STK_LIMIT_STACK_DEPTH;
       text = end)
    {
      guint64 address = g_ascii_strtoull (text, &end, 16);

      if (end == text)
        return FALSE;
      g_array_append_val (self->addresses, address);
    }

  entry.depth = self->addresses->len - entry.first_address;
  if (text != NULL)
    g_array_append_val (self->entries, entry);
  return text != NULL;
}

static gboolean
read_heap_entries (Reader *self, GError **error)
{
  StkInput *input = self->import->input;
  StkStr line;

  while (stk_import_read_line (self->import, &line))
    {
      g_autofree char *text = stk_str_dup (line);
      guint n_addresses = self->addresses->len;

      if (g_str_has_prefix (text, "MAPPED_LIBRARIES:") || g_str_has_prefix (text, "--- Memory map"))
        {
          read_mappings (self);
          return TRUE;
        }
      if (stk_input_is_line_unfinished (input))
        break;
      if (text[0] != '#' && !parse_heap_entry (self, text))
        stk_import_skip_line (self->import);
      if (!stk_check_stack_depth (self->addresses->len - n_addresses, error))
        return FALSE;
    }

  stk_import_mark_truncated (self->import, stk_input_get_offset (input));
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

static void
add_heap_values (Reader *self, const Entry *entry, const StkColumnId *columns, double interval)
{
  StkValue value = { .stack = intern_stack (self, entry, STK_ADDRESSES_FIRST_RETURNS) };

  for (guint i = 0; i < N_HEAP_NUMBERS; i++)
    {
      double count = (double) entry->numbers[i & ~1], bytes = (double) entry->numbers[i | 1];

      value.column = columns[i];
      value.value = MIN (entry->numbers[i], G_MAXINT64);
      if (interval > 0 && count > 0 && bytes > 0)
        value.value = stk_round (trunc ((double) value.value / -expm1 (-bytes / count / interval)));
      if (value.column != 0 && value.value != 0)
        stk_builder_add_value (self->import->builder, &value);
    }
}

static gboolean
read_heap (StkImport *import, GError **error)
{
  static const char *const names[] = { "leaked-count", "leaked-bytes", "alloc-count",
                                       "alloc-bytes" };
  g_auto (Reader) self = make_reader (import);
  g_autofree char *heading = NULL;
  StkColumnId columns[N_HEAP_NUMBERS] = { 0 };
  guint64 totals[N_HEAP_NUMBERS];
  const char *kind = NULL;
  double interval;
  StkStr line;

  while (heading == NULL && stk_import_read_line (import, &line))
    if (stk_str_has_prefix (line, HEAP_HEADING))
      heading = stk_str_dup (line);
  if (heading == NULL
      || (kind = parse_heap_numbers (heading + strlen (HEAP_HEADING), totals)) == NULL)
    return stk_fail_damaged (error, _ ("its first line lacks the four totals"));
  if (!read_heap_entries (&self, error))
    return FALSE;

  /* A sample of the live heap knows nothing of what was freed, and gives 0 for all allocations. */
  interval = get_sampling_interval (kind);
  for (guint i = 0; i < N_HEAP_NUMBERS; i++)
    if (i < 2 || totals[2] > 0)
      columns[i] = stk_builder_intern_column (
          import->builder, names[i], i & 1 ? STK_UNIT_BYTES : STK_UNIT_COUNT, interval > 0);

  for (guint i = 0; i < self.entries->len; i++)
    add_heap_values (&self, &g_array_index (self.entries, Entry, i), columns, interval);
  stk_builder_set_property (import->builder, STK_PROPERTY_DEFAULT_METRIC, names[1]);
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
