#include "symbols/dwarf-index.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/mapping-guard.h"
#include "base/search.h"
#include "symbols/dwarf-image.h"
#include "symbols/dwarf-names.h"

#define MAX_NESTING 256

typedef struct
{
  guint64 start;
  guint64 end;
  guint owner; /* an index into the array of this level */
} Range;

typedef struct
{
  Dwarf_Off offset;
  Dwarf_Die die;     /* has the line table, also when the rest is split off */
  GArray *functions; /* NULL until an address falls into the unit */
  GArray *ranges;    /* sorted */
} Unit;

typedef struct
{
  Dwarf_Die die;
  GArray *calls;  /* NULL until an address falls into the function */
  GArray *ranges; /* a caller's come before those of its callees */
  StkDefinition definition;
} Function;

typedef struct
{
  Dwarf_Die die;
  guint depth;
  gboolean is_split_part; /* of its caller, and so no call at all */
  const char *name;       /* NULL until it is first needed, like the rest */
  const char *call_file;
  guint call_line;
  StkDefinition definition;
} InlinedCall;

struct _StkDwarfIndex
{
  StkDwarfImage *image;
  StkDwarfImage *shared_image;
  GArray *units;
  GArray *ranges; /* sorted */
  gboolean has_all_units;
  GHashTable *names; /* by the address of the declaration */
  GHashTable *paths; /* by the address of libdw's string */
};

static void
add_ranges (GArray *ranges, Dwarf_Die *die, guint owner)
{
  Dwarf_Addr base, start, end;

  /* Linkers leave code that they dropped at address 0, or at 1 in range lists. */
  for (ptrdiff_t next = 0; (next = dwarf_ranges (die, next, &base, &start, &end)) > 0;)
    if (start > 1 && start < end)
      g_array_append_vals (ranges, &(Range){ start, end, owner }, 1);
}

static const Range *
find_range (GArray *sorted, guint64 address)
{
  const Range *ranges = (const Range *) sorted->data;
  guint low = stk_count_up_to (sorted, 0, address);

  return low > 0 && address < ranges[low - 1].end ? &ranges[low - 1] : NULL;
}

static void
clear_function (gpointer data)
{
  Function *function = data;

  g_clear_pointer (&function->calls, g_array_unref);
  g_clear_pointer (&function->ranges, g_array_unref);
}

static void
clear_unit (gpointer data)
{
  Unit *unit = data;

  g_clear_pointer (&unit->functions, g_array_unref);
  g_clear_pointer (&unit->ranges, g_array_unref);
}

/* Returns the index of the unit at @offset. @known holds each index plus one. */
static guint
intern_unit (StkDwarfIndex *self, GHashTable *known, Dwarf_Off offset)
{
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (known, GSIZE_TO_POINTER (offset)));

  if (number == 0)
    {
      number = g_array_append_vals (self->units, &(Unit){ .offset = offset }, 1)->len;
      g_hash_table_insert (known, GSIZE_TO_POINTER (offset), GUINT_TO_POINTER (number));
    }
  return number - 1;
}

static void
add_listed_units (StkDwarfIndex *self)
{
  g_autoptr (GHashTable) known = g_hash_table_new (NULL, NULL);
  Dwarf_Aranges *list;
  size_t count;

  if (dwarf_getaranges (self->image->dwarf, &list, &count) != 0)
    return;

  for (size_t i = 0; i < count; i++)
    {
      Dwarf_Addr start;
      Dwarf_Word size;
      Dwarf_Off offset;

      if (dwarf_getarangeinfo (dwarf_onearange (list, i), &start, &size, &offset) == 0 && start > 1
          && size > 0)
        g_array_append_vals (self->ranges,
                             &(Range){ start, start + size, intern_unit (self, known, offset) }, 1);
    }
}

/* clang writes no `.debug_aranges`, and one binary may have units from several compilers. */
static void
add_unlisted_units (StkDwarfIndex *self)
{
  g_autoptr (GHashTable) known = g_hash_table_new (NULL, NULL);
  Dwarf_Off offset = 0, next;
  size_t header_size;

  for (guint i = 0; i < self->units->len; i++)
    g_hash_table_add (known, GSIZE_TO_POINTER (g_array_index (self->units, Unit, i).offset));

  for (; dwarf_nextcu (self->image->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
       offset = next)
    {
      Unit unit = { .offset = offset + header_size };

      if (!g_hash_table_contains (known, GSIZE_TO_POINTER (unit.offset))
          && dwarf_offdie (self->image->dwarf, unit.offset, &unit.die) != NULL)
        {
          add_ranges (self->ranges, &unit.die, self->units->len);
          g_array_append_val (self->units, unit);
        }
    }

  g_array_sort (self->ranges, stk_compare_starts);
  self->has_all_units = TRUE;
}

StkDwarfIndex *
stk_dwarf_index_new (const StkElfFile *file, const StkElfFile *shared_file)
{
  StkDwarfImage *image = stk_dwarf_image_new (file);
  StkDwarfIndex *self;

  if (image == NULL)
    return NULL;

  self = g_new0 (StkDwarfIndex, 1);
  self->image = image;
  if (shared_file != NULL && (self->shared_image = stk_dwarf_image_new (shared_file)) != NULL)
    dwarf_setalt (image->dwarf, self->shared_image->dwarf);

  self->units = g_array_new (FALSE, FALSE, sizeof (Unit));
  g_array_set_clear_func (self->units, clear_unit);
  self->ranges = g_array_new (FALSE, FALSE, sizeof (Range));
  self->names = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->paths = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  add_listed_units (self);
  return self;
}

void
stk_dwarf_index_free (StkDwarfIndex *self)
{
  if (self == NULL)
    return;

  g_hash_table_unref (self->paths);
  g_hash_table_unref (self->names);
  g_array_unref (self->ranges);
  g_array_unref (self->units);
  stk_dwarf_image_free (self->image);
  stk_dwarf_image_free (self->shared_image);
  g_free (self);
}

static const char *
get_string (Dwarf_Die *die, guint name)
{
  Dwarf_Attribute attribute;

  return dwarf_formstring (dwarf_attr (die, name, &attribute));
}

static Dwarf_Word
get_number (Dwarf_Die *die, guint name, Dwarf_Word fallback)
{
  Dwarf_Attribute attribute;
  Dwarf_Word value;

  return dwarf_formudata (dwarf_attr (die, name, &attribute), &value) == 0 ? value : fallback;
}

/* Returns the root of a unit's entries, which split DWARF keeps in a `.dwo` file. */
static Dwarf_Die
get_entries (Dwarf_Die *unit)
{
  const char *name = get_string (unit, DW_AT_dwo_name);
  const char *folder = get_string (unit, DW_AT_comp_dir);
  g_autofree char *path = NULL;
  Dwarf_Die split = { 0 };
  struct stat status;
  char *contents;
  gsize size = 0;

  if (name == NULL && (name = get_string (unit, DW_AT_GNU_dwo_name)) == NULL)
    return *unit;

  /* libdw opens the file itself, and would hang on a FIFO. */
  path = g_build_filename (g_path_is_absolute (name) || folder == NULL ? "" : folder, name, NULL);
  stk_guard_mappings ();
  if (stat (path, &status) < 0 || !S_ISREG (status.st_mode)
      || dwarf_cu_info (unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0
      || split.addr == NULL)
    return *unit;

  /* It would stay mapped, and change with the next build. */
  contents = elf_rawfile (dwarf_getelf (dwarf_cu_getdwarf (split.cu)), &size);
  if (dwarf_cu_getdwarf (split.cu) != dwarf_cu_getdwarf (unit->cu))
    stk_detach_mapping (contents, size);
  return split;
}

static void
collect_functions (Unit *unit, Dwarf_Die *scope, guint nesting)
{
  Dwarf_Die die;

  if (nesting > MAX_NESTING || dwarf_child (scope, &die) != 0)
    return;

  do
    {
      guint n_ranges = unit->ranges->len;

      switch (dwarf_tag (&die))
        {
        case DW_TAG_subprogram:
          add_ranges (unit->ranges, &die, unit->functions->len);
          if (unit->ranges->len > n_ranges)
            g_array_append_vals (unit->functions, &(Function){ .die = die }, 1);
          /* Lambdas and local classes have their code inside another function's entry. */
          G_GNUC_FALLTHROUGH;
        case DW_TAG_lexical_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
          collect_functions (unit, &die, nesting + 1);
          break;
        default:
          break;
        }
    }
  while (dwarf_siblingof (&die, &die) == 0);
}

static void
collect_calls (Function *function, Dwarf_Die *scope, guint depth, guint nesting)
{
  Dwarf_Die die;

  if (nesting > MAX_NESTING || dwarf_child (scope, &die) != 0)
    return;

  do
    switch (dwarf_tag (&die))
      {
      case DW_TAG_inlined_subroutine:
        add_ranges (function->ranges, &die, function->calls->len);
        g_array_append_vals (function->calls, &(InlinedCall){ .die = die, .depth = depth }, 1);
        collect_calls (function, &die, depth + 1, nesting + 1);
        break;
      case DW_TAG_lexical_block:
      case DW_TAG_try_block:
      case DW_TAG_catch_block:
        collect_calls (function, &die, depth, nesting + 1);
        break;
      default:
        break;
      }
  while (dwarf_siblingof (&die, &die) == 0);
}

static Unit *
find_unit (StkDwarfIndex *self, guint64 address)
{
  const Range *range = find_range (self->ranges, address);
  Dwarf_Die entries;
  Unit *unit;

  if (range == NULL && !self->has_all_units)
    {
      add_unlisted_units (self);
      range = find_range (self->ranges, address);
    }
  if (range == NULL)
    return NULL;

  unit = &g_array_index (self->units, Unit, range->owner);
  if (unit->functions != NULL)
    return unit;
  if (dwarf_offdie (self->image->dwarf, unit->offset, &unit->die) == NULL)
    return NULL;

  unit->functions = g_array_new (FALSE, FALSE, sizeof (Function));
  g_array_set_clear_func (unit->functions, clear_function);
  unit->ranges = g_array_new (FALSE, FALSE, sizeof (Range));
  entries = get_entries (&unit->die);
  collect_functions (unit, &entries, 0);
  g_array_sort (unit->ranges, stk_compare_starts);
  return unit;
}

static const char *
get_name (StkDwarfIndex *self, Dwarf_Die *function)
{
  gpointer key = stk_dwarf_get_declaration (function).addr;
  gpointer name;

  if (!g_hash_table_lookup_extended (self->names, key, NULL, &name))
    g_hash_table_insert (self->names, key, name = stk_dwarf_dup_function_name (function));
  return name;
}

static const char *
get_path (StkDwarfIndex *self, Dwarf_Die *unit, const char *file)
{
  const char *folder;
  char *path;

  if (file == NULL || (path = g_hash_table_lookup (self->paths, file)) != NULL)
    return file != NULL ? path : NULL;

  /* Distributions make even the build folder relative; then there is nothing to add. */
  folder = get_string (unit, DW_AT_comp_dir);
  if (folder != NULL && g_path_is_absolute (folder))
    path = g_canonicalize_filename (file, folder);
  else
    path = g_strdup (file);
  g_hash_table_insert (self->paths, (gpointer) file, path);
  return path;
}

/* The root of the unit that holds @entries. Inlining at link time and dwz make it another than
 * @unit. A split unit leaves its line table to @unit. */
static Dwarf_Die
get_root (Unit *unit, Dwarf_CU *entries)
{
  Dwarf_Die root;
  guint8 type;

  return dwarf_cu_info (entries, NULL, &type, &root, NULL, NULL, NULL, NULL) == 0
                 && type != DW_UT_split_compile
             ? root
             : unit->die;
}

static const char *
get_file (StkDwarfIndex *self, Unit *unit, Dwarf_Attribute *attribute)
{
  Dwarf_Files *files;
  Dwarf_Word index;
  Dwarf_Die root;
  size_t n_files;

  if (dwarf_formudata (attribute, &index) != 0)
    return NULL;
  root = get_root (unit, attribute->cu);
  if (dwarf_getsrcfiles (&root, &files, &n_files) != 0 || index >= n_files)
    return NULL;
  return get_path (self, &root, dwarf_filesrc (files, index, NULL, NULL));
}

static StkDefinition
get_definition (StkDwarfIndex *self, Unit *unit, Dwarf_Die *function)
{
  StkDefinition definition = { .language = stk_dwarf_get_language (function) };
  Dwarf_Attribute attribute;
  Dwarf_Die origin;
  int line;

  /* The units that dwz shares have no language. */
  if (definition.language == STK_LANGUAGE_UNKNOWN)
    definition.language = stk_dwarf_get_language (&unit->die);
  /* Every copy of a function has the same abstract origin, and so must get the same answer. */
  if (dwarf_formref_die (dwarf_attr (function, DW_AT_abstract_origin, &attribute), &origin) == NULL)
    origin = *function;
  definition.file =
      get_file (self, unit, dwarf_attr_integrate (&origin, DW_AT_decl_file, &attribute));
  if (dwarf_decl_line (&origin, &line) == 0)
    definition.line = MAX (line, 0);
  return definition;
}

static Function *
find_function (StkDwarfIndex *self, Unit *unit, guint64 address)
{
  const Range *range = find_range (unit->ranges, address);
  Function *function;

  if (range == NULL)
    return NULL;

  function = &g_array_index (unit->functions, Function, range->owner);
  if (function->calls == NULL)
    {
      function->calls = g_array_new (FALSE, FALSE, sizeof (InlinedCall));
      function->ranges = g_array_new (FALSE, FALSE, sizeof (Range));
      collect_calls (function, &function->die, 0, 0);
      function->definition = get_definition (self, unit, &function->die);
    }
  return function;
}

static void
describe_call (StkDwarfIndex *self, Unit *unit, const Dwarf_Die *caller, InlinedCall *call)
{
  Dwarf_Die declaration = stk_dwarf_get_declaration (&call->die);
  Dwarf_Attribute attribute;

  call->name = get_name (self, &call->die);
  call->definition = get_definition (self, unit, &call->die);
  call->call_file = get_file (self, unit, dwarf_attr (&call->die, DW_AT_call_file, &attribute));
  call->call_line = get_number (&call->die, DW_AT_call_line, 0);

  /* GCC splits a function and inlines the pieces again, as if its heading called itself. */
  call->is_split_part = declaration.addr == stk_dwarf_get_declaration (caller).addr
                        && (call->call_line == 0 || call->call_line == call->definition.line);
}

static StkSourceLocation *
get_innermost (GArray *locations)
{
  return &g_array_index (locations, StkSourceLocation, locations->len - 1);
}

/* Returns FALSE at a call that has no name, as when dwz's shared file is missing. The last location
 * then keeps the line of that call. */
static gboolean
append_calls (StkDwarfIndex *self, Unit *unit, Function *function, guint64 address, GArray *result)
{
  const Dwarf_Die *caller = &function->die;
  guint depth = 0;

  for (guint i = 0; i < function->ranges->len; i++)
    {
      const Range *range = &g_array_index (function->ranges, Range, i);
      InlinedCall *call = &g_array_index (function->calls, InlinedCall, range->owner);

      if (address < range->start || address >= range->end || call->depth != depth)
        continue;

      if (call->name == NULL)
        describe_call (self, unit, caller, call);
      caller = &call->die;
      depth++;
      if (call->is_split_part)
        continue;

      get_innermost (result)->file = call->call_file;
      get_innermost (result)->line = call->call_line;
      if (call->name == NULL)
        return FALSE;
      g_array_append_vals (
          result, &(StkSourceLocation){ .function = call->name, .definition = call->definition },
          1);
    }
  return TRUE;
}

void
stk_dwarf_index_find (StkDwarfIndex *self, guint64 address, GArray *locations)
{
  Unit *unit = find_unit (self, address);
  Function *function = unit != NULL ? find_function (self, unit, address) : NULL;
  Dwarf_Line *row;
  int line;

  if (function != NULL)
    {
      StkSourceLocation *outermost = get_innermost (locations);

      if (outermost->function == NULL)
        outermost->function = get_name (self, &function->die);
      function->definition.is_shared = outermost->definition.is_shared;
      outermost->definition = function->definition;
      if (!append_calls (self, unit, function, address, locations))
        return;
    }

  if (unit != NULL && (row = dwarf_getsrc_die (&unit->die, address)) != NULL
      && dwarf_lineno (row, &line) == 0)
    {
      get_innermost (locations)->file =
          get_path (self, &unit->die, dwarf_linesrc (row, NULL, NULL));
      get_innermost (locations)->line = MAX (line, 0);
    }
}
