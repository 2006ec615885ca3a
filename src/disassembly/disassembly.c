#include "config.h"

#include "disassembly/disassembly.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/trees/source-lines.h"
#include "base/error.h"
#include "base/text.h"
#include "symbols/binary.h"
#include "symbols/decode.h"

/* A symbol's size comes from the file. Real functions, generated parsers too, stay far below. */
#define MAX_CODE_SIZE (4U << 20)

typedef struct
{
  StkDisassembly *result;
  StkBinary *binary;
  GCancellable *cancellable;
  GArray *locations; /* StkSourceLocation, of the instruction at hand */
  const StkFrameCost *next_cost;
  const StkFrameCost *end_cost;
  gsize n_decoded;
} Lister;

static gboolean
has_file (const StkProfile *profile, StkModuleId module)
{
  return profile->modules[module].path != 0
         && !(profile->modules[module].flags & (STK_MODULE_KERNEL | STK_MODULE_JIT));
}

gboolean
stk_can_disassemble (const StkProfile *profile, StkFunctionId function)
{
  StkModuleId module;

  g_return_val_if_fail (function < profile->n_functions, FALSE);

  module = profile->functions[function].module;
  for (StkFrameId id = 1; id < profile->n_frames && has_file (profile, module); id++)
    if (profile->frames[id].module == module && profile->frames[id].offset != STK_OFFSET_NONE)
      return TRUE;
  return FALSE;
}

static StkBinary *
open_binary (const StkProfile *profile,
             const StkModule *module,
             const StkBinaryPlaces *places,
             GCancellable *cancellable)
{
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();
  const char *path = profile->strings[module->path];
  const char *build_id = module->build_id != 0 ? profile->strings[module->build_id] : NULL;

  for (gsize i = 0; places->folders != NULL && places->folders[i] != NULL; i++)
    stk_debug_search_add_folder (search, places->folders[i]);
  stk_debug_search_set_sysroot (search, places->sysroot);
  if (places->debuginfod)
    stk_debug_search_allow_downloads (search, STK_DOWNLOAD_TIMEOUT_MS, NULL, NULL);

  if (g_str_equal (path, "[vdso]") && build_id != NULL)
    return stk_binary_open_vdso (&(StkBinaryOptions){ build_id, .search = search }, NULL);
  return stk_binary_find (search, path, build_id, cancellable);
}

static const char *
keep_text (Lister *self, const char *text)
{
  g_autofree char *clean = stk_text_clean (text != NULL ? text : "", -1);

  return g_string_chunk_insert_const (self->result->texts, clean);
}

/* The function's place among those that are inlined into each other at @offset, or -1. */
static int
locate (Lister *self, guint64 offset)
{
  const StkProfile *profile = self->result->profile;
  const StkFunction *function = &profile->functions[self->result->function];

  stk_binary_find_locations (self->binary, offset, self->locations, self->cancellable);
  for (guint i = 0; i < self->locations->len; i++)
    {
      const StkSourceLocation *found = &g_array_index (self->locations, StkSourceLocation, i);

      if (g_strcmp0 (found->function, profile->strings[function->name]) == 0
          && (function->line == 0 || found->definition.line == 0
              || function->line == found->definition.line))
        return (int) i;
    }
  return (function->flags & STK_FUNCTION_UNNAMED) ? 0 : -1;
}

static void
describe_source (Lister *self, StkInstruction *row, guint depth)
{
  const StkSourceLocation *all = (const StkSourceLocation *) self->locations->data;
  guint n_locations = self->locations->len;

  row->file = keep_text (self, depth < n_locations ? all[depth].file : NULL);
  row->line = depth < n_locations ? all[depth].line : 0;
  row->inlined = keep_text (self, depth + 1 < n_locations ? all[n_locations - 1].function : NULL);
  row->symbol = keep_text (self, n_locations > 0 ? all[0].function : NULL);
}

static guint64
get_offset (const Lister *self, const StkFrameCost *cost)
{
  return self->result->profile->frames[cost->frame].offset;
}

/* A caller's frame lies inside its call, not at the start. */
static void
take_costs (Lister *self, StkInstruction *row, guint64 end)
{
  for (; self->next_cost < self->end_cost && get_offset (self, self->next_cost) < end;
       self->next_cost++)
    {
      stk_accumulate (&row->self, self->next_cost->self);
      stk_accumulate (&row->total, self->next_cost->total);
    }
}

/* Until jumps are linked, a row's jump_to is the address. */
static void
list_code (Lister *self, GBytes *bytes, guint64 start)
{
  gboolean follows_on = FALSE;
  guint64 address = start;
  gsize size;
  const guint8 *code = g_bytes_get_data (bytes, &size);

  stk_binary_offset_to_address (self->binary, start, &address);
  for (gsize at = 0; at < size && !g_cancellable_is_cancelled (self->cancellable);)
    {
      StkDecoded decoded =
          stk_decode (stk_binary_get_machine (self->binary), code + at, size - at, address + at);
      StkInstruction row = { .address = address + at, .jump_to = -1, .starts_run = !follows_on };
      int depth = locate (self, start + at);
      g_autofree char *target = NULL;

      at += decoded.size;
      take_costs (self, &row, start + at);
      follows_on = depth >= 0 || row.total != 0;
      if (!follows_on)
        continue;

      if (decoded.reference != STK_REFERENCE_NONE)
        target = stk_binary_describe_address (self->binary, decoded.target);
      if (decoded.reference == STK_REFERENCE_JUMP)
        row.jump_to = (gint64) decoded.target;
      row.text = keep_text (self, decoded.text);
      row.target = keep_text (self, target);
      describe_source (self, &row, MAX (depth, 0));
      g_array_append_val (self->result->instructions, row);
    }
}

static int
compare_addresses (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkInstruction *) a)->address, ((const StkInstruction *) b)->address);
}

static void
link_jumps (GArray *instructions)
{
  for (guint i = 0; i < instructions->len; i++)
    {
      StkInstruction *row = &g_array_index (instructions, StkInstruction, i);
      StkInstruction wanted = { .address = (guint64) row->jump_to };
      guint found;

      if (row->jump_to == -1)
        continue;
      row->jump_to = g_array_binary_search (instructions, &wanted, compare_addresses, &found)
                         ? (gint64) found
                         : -1;
      if (row->jump_to != -1)
        g_array_index (instructions, StkInstruction, found).is_jump_target = TRUE;
    }
}

/* Lists each stretch of code that has a cost. Without a build id, only the names prove that the
 * binary is the one that ran.
 */
static void
list_functions (Lister *self)
{
  guint64 listed_end = 0;

  while (self->next_cost < self->end_cost && !g_cancellable_is_cancelled (self->cancellable))
    {
      guint64 offset = get_offset (self, self->next_cost);
      g_autoptr (GBytes) code = NULL;
      guint64 start, end;

      if (stk_binary_find_extent (self->binary, offset, &start, &end) && start >= listed_end
          && offset < end && end - start <= MAX_CODE_SIZE - self->n_decoded
          && locate (self, offset) >= 0)
        code = stk_binary_read_code (self->binary, start, end - start);
      if (code == NULL)
        {
          self->next_cost++;
          continue;
        }
      list_code (self, code, start);
      self->n_decoded += end - start;
      listed_end = end;
    }
  link_jumps (self->result->instructions);
}

static int
compare_offsets (gconstpointer a, gconstpointer b, gpointer frames)
{
  return STK_COMPARE (((const StkFrame *) frames)[((const StkFrameCost *) a)->frame].offset,
                      ((const StkFrame *) frames)[((const StkFrameCost *) b)->frame].offset);
}

static gboolean
fill (StkDisassembly *self,
      GArray *costs,
      const StkBinaryPlaces *places,
      GCancellable *cancellable,
      GError **error)
{
  const StkProfile *profile = self->profile;
  const StkModule *module = &profile->modules[profile->functions[self->function].module];
  const char *path = profile->strings[module->path];
  g_autoptr (StkBinary) binary = open_binary (profile, module, places, cancellable);
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  const StkFrameCost *first = (const StkFrameCost *) costs->data;

  if (binary != NULL && !stk_can_decode (stk_binary_get_machine (binary), path, error))
    return FALSE;

  g_array_sort_with_data (costs, compare_offsets, (gpointer) profile->frames);
  if (binary != NULL && costs->len > 0)
    list_functions (&(Lister){ self, binary, cancellable, locations, first, first + costs->len });
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;
  if (self->instructions->len > 0 || costs->len == 0)
    return TRUE;

  g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
               _ ("The instructions are read from “%s”, and the build that was recorded is not "
                  "there; --symbols names a folder that has it"),
               path);
  return FALSE;
}

static gint64
sum_function (const StkPathValues *sums, StkFunctionId function)
{
  const StkPaths *paths = sums->paths;
  g_autofree guint8 *is_within = g_new0 (guint8, paths->n_paths);
  gint64 total = 0;

  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      is_within[path] = paths->functions[path] == function || is_within[paths->parents[path]];
      stk_accumulate (&total, is_within[path] ? sums->values[path] : 0);
    }
  return total;
}

StkDisassembly *
stk_disassembly_new (const StkProfile *profile,
                     const StkSelection *selection,
                     StkFunctionId function,
                     const StkBinaryPlaces *places,
                     GCancellable *cancellable,
                     GError **error)
{
  g_auto (StkPathValues) sums = { 0 };
  g_autoptr (StkDisassembly) self = NULL;
  g_autoptr (GArray) costs = NULL;

  g_return_val_if_fail (function < profile->n_functions, NULL);

  if (!stk_can_disassemble (profile, function))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                   _ ("“%s” has no instructions to show: the profile has no addresses for it in a "
                      "binary, as for scripts, generated code and the kernel"),
                   stk_function_get_name (profile, function));
      return NULL;
    }
  if (!stk_path_values_init (&sums, profile, selection, cancellable, error))
    return NULL;

  self = g_new (StkDisassembly, 1);
  *self = (StkDisassembly){ stk_profile_ref (profile),
                            sums.weights->metric,
                            function,
                            sum_function (&sums, function),
                            g_array_new (FALSE, FALSE, sizeof (StkInstruction)),
                            g_string_chunk_new (4096) };
  costs = stk_frame_costs_new (profile, sums.weights, sums.paths, function);
  return fill (self, costs, places != NULL ? places : &(StkBinaryPlaces){ 0 }, cancellable, error)
             ? g_steal_pointer (&self)
             : NULL;
}

void
stk_disassembly_free (StkDisassembly *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->instructions);
  g_string_chunk_free (self->texts);
  g_free (self);
}
