/* Folded stacks: lines of "root;caller;leaf COUNT", or with two counts for a comparison.
 *
 * Most of a line repeats the start of an earlier one. So stacks are found by a 128-bit digest of
 * their text, from the whole line outwards, and the frames that are new by a digest of their name.
 */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/metrics/metric.h"
#include "analysis/trees/diff.h"
#include "formats/io/import.h"
#include "formats/io/load-limits.h"
#include "formats/io/str.h"
#include "formats/text/folded-line.h"
#include "formats/text/folded-write.h"

#define SUFFIX_LENGTH 4 /* of "_[k]" */
#define GUESSED_SIZE (64 << 10)
#define N_LIKELY_NEW 6 /* frames at the end of a line */

typedef struct
{
  guint64 first;
  guint64 second;
} Digest;

/* A line up to the end of one of its frames. */
typedef struct
{
  const char *end;
  Digest whole;
  Digest last_name;
} Prefix;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  GArray *counts;   /* for each stack, so that repeated lines take no memory */
  StkIdMap stacks;  /* by the digests of their text */
  StkIdMap frames;  /* the same, for those that are not inlined */
  GArray *prefixes; /* of the line being read */
  guint32 n_stacks; /* in the builder */
  StkFoldedStyle style;
} Reader;

static StkFrameId
intern_named_frame (Reader *self, StkStr name, StkModuleId module)
{
  StkStringId text = stk_str_intern (name, self->builder);

  return stk_builder_intern_function_frame (
      self->builder, stk_builder_intern_function (self->builder, text, module, 0));
}

static StkFrameId
intern_frame (Reader *self, StkStr name)
{
  StkModuleId module = 0;

  if (stk_str_has_suffix (name, "_[k]"))
    module = stk_builder_intern_module (self->builder, STK_NAME_KERNEL, NULL, STK_MODULE_KERNEL);
  else if (stk_str_has_suffix (name, "_[j]"))
    module = stk_builder_intern_module (self->builder, "[jit]", NULL, STK_MODULE_JIT);
  if (module != 0)
    name.end -= SUFFIX_LENGTH;
  return intern_named_frame (self, name, module);
}

/* For a stack whose text is new, so that the builder need not look for it. Spellings that differ
 * only in spaces then get a row each, and queries add those up.
 */
static StkStackId
add_stack (Reader *self, StkStackId caller, StkFrameId frame)
{
  stk_builder_append_rows (self->builder, STK_TABLE_STACKS, &(StkStack){ caller, frame }, 1);
  return self->n_stacks++;
}

static StkStackId
push_inlined (Reader *self, StkStackId caller, StkStr name)
{
  StkStackId stack =
      stk_push_inlined_name (self->builder, caller, stk_str_intern (name, self->builder));

  self->n_stacks = stk_builder_peek (self->builder)->n_stacks;
  return stack;
}

static StkStackId
push_frame (Reader *self, StkStackId caller, StkStr name, Digest digest)
{
  StkFrameId frame = stk_id_map_lookup (&self->frames, digest.first, digest.second);

  if (G_LIKELY (frame != 0))
    return add_stack (self, caller, frame);

  name = stk_str_strip (name);
  if (stk_str_is_empty (name))
    return caller;
  if (stk_str_has_suffix (name, "_[i]"))
    return push_inlined (self, caller, (StkStr){ name.start, name.end - SUFFIX_LENGTH });

  frame = intern_frame (self, name);
  *stk_id_map_slot (&self->frames, digest.first, digest.second) = frame;
  return add_stack (self, caller, frame);
}

static inline Digest
add_to_digest (Digest digest, guint64 first, guint64 second)
{
  return (Digest){ stk_hash_mix (digest.first, first), stk_hash_mix (digest.second, second) };
}

static inline Digest
digest_name (StkStr name)
{
  gsize length = stk_str_length (name);
  Digest digest = add_to_digest ((Digest){ 0 }, length, ~length);
  guint64 word = 0;

  for (gsize at = 0; at + sizeof word < length; at += sizeof word)
    {
      memcpy (&word, name.start + at, sizeof word);
      digest = add_to_digest (digest, word, ~word);
    }
  if (length >= sizeof word)
    memcpy (&word, name.end - sizeof word, sizeof word);
  else
    memcpy (&word, name.start, length);
  return add_to_digest (digest, word, ~word);
}

/* Returns the number of frames, or more than the limit. */
static guint
list_prefixes (Reader *self, StkStr line)
{
  Prefix prefix = { 0 };
  guint n_prefixes = 0;

  for (; n_prefixes <= STK_LIMIT_STACK_DEPTH; line.start = prefix.end + 1)
    {
      const char *end = stk_str_find (line, ';');

      prefix.end = end != NULL ? end : line.end;
      prefix.last_name = digest_name ((StkStr){ line.start, prefix.end });
      prefix.whole = add_to_digest (prefix.whole, prefix.last_name.first, prefix.last_name.second);
      if (n_prefixes == self->prefixes->len)
        g_array_set_size (self->prefixes, n_prefixes + 1);
      g_array_index (self->prefixes, Prefix, n_prefixes++) = prefix;
      if (end == NULL)
        break;
    }
  return n_prefixes;
}

static gboolean
intern_stack (Reader *self, StkStr line, StkStackId *stack, GError **error)
{
  guint depth = list_prefixes (self, line);
  const Prefix *first = (const Prefix *) self->prefixes->data;
  const Prefix *next = first + depth;

  if (!stk_check_stack_depth (depth, error) || !stk_import_has_room_for_stack (self->import, depth))
    return FALSE;
  for (const Prefix *likely = next - MIN (depth, N_LIKELY_NEW); likely < next; likely++)
    {
      stk_id_map_prefetch (&self->stacks, likely->whole.first, likely->whole.second);
      stk_id_map_prefetch (&self->frames, likely->last_name.first, likely->last_name.second);
    }
  while (
      next > first
      && (*stack = stk_id_map_lookup (&self->stacks, next[-1].whole.first, next[-1].whole.second))
             == 0)
    next--;
  for (; next < first + depth; next++)
    {
      *stack = push_frame (self, *stack,
                           (StkStr){ next > first ? next[-1].end + 1 : line.start, next->end },
                           next->last_name);
      *stk_id_map_slot (&self->stacks, next->whole.first, next->whole.second) = *stack;
    }
  return TRUE;
}

/* @side is 0 for the last count of a line, and 1 for the one before it. */
static void
add_counts (Reader *self, guint side, StkThreadId thread)
{
  StkValue row = { .column = stk_builder_intern_column (self->builder, STK_METRIC_SAMPLES,
                                                        STK_UNIT_COUNT, FALSE),
                   .thread = thread };
  guint n_sides = self->style.has_two ? 2 : 1;
  double remainder = 0;

  for (; row.stack < self->counts->len / n_sides; row.stack++)
    {
      StkFoldedCount count =
          g_array_index (self->counts, StkFoldedCount, row.stack * n_sides + side);

      row.value = count.whole;
      if (count.fraction != 0)
        stk_accumulate (&row.value, stk_round_with_carry (count.fraction, &remainder));
      if (count.fraction != trunc (count.fraction))
        stk_builder_add_notice (self->builder, "rounded",
                                _ ("Counts with fractions were rounded, keeping their total."),
                                _ ("Use a smaller unit for more precision."));
      row.value = side == 0 ? row.value : -row.value;
      if (row.value != 0)
        stk_builder_add_value (self->builder, &row);
    }
}

static gboolean
read_lines (Reader *self, GError **error)
{
  g_autoptr (GError) line_error = NULL;
  guint n_sides = self->style.has_two ? 2 : 1;
  StkFoldedCount counts[2];
  StkStr line;

  while (stk_folded_read_line (self->import, &self->style, &line, counts, &line_error))
    {
      StkStackId stack = 0;

      if (!intern_stack (self, line, &stack, error))
        return FALSE;
      for (guint side = 0; side < n_sides; side++)
        {
          StkFoldedCount *sum = stk_array_slot (self->counts, stack * n_sides + side);

          stk_accumulate (&sum->whole, counts[side].whole);
          sum->fraction += counts[side].fraction;
        }
    }
  if (line_error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&line_error));
      return FALSE;
    }
  add_counts (self, 0, 0);
  if (self->style.has_two)
    add_counts (self, 1, stk_builder_add_thread (self->builder, 0, 0, STK_NAME_BASELINE, 0));
  return TRUE;
}

static gboolean
read_folded (StkImport *import, GError **error)
{
  g_autoptr (GArray) counts = g_array_new (FALSE, TRUE, sizeof (StkFoldedCount));
  g_autoptr (GArray) prefixes = g_array_new (FALSE, FALSE, sizeof (Prefix));
  Reader self = { import, import->builder, counts, .prefixes = prefixes, .n_stacks = 1 };
  gboolean is_read;
  StkHead head;

  head.bytes = stk_input_peek (import->input, GUESSED_SIZE, &head.size);
  head.is_whole = head.size < GUESSED_SIZE;
  self.style = stk_folded_style_guess (&head);
  stk_id_map_init (&self.stacks);
  stk_id_map_init (&self.frames);
  is_read = read_lines (&self, error);
  stk_id_map_clear (&self.frames);
  stk_id_map_clear (&self.stacks);
  return is_read;
}

const StkFormat stk_format_folded = {
  .name = "folded",
  .title = N_ ("Folded stacks"),
  .extension = ".folded",
  .recognise = stk_folded_recognise,
  .read = read_folded,
  .write = stk_folded_write,
};
