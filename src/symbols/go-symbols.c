#include "symbols/go-symbols.h"

#include "symbols/unaligned.h"
#include "unwind/go-table.h"

#define MAX_INLINE_DEPTH 64

/* Words of the runtime's `moduledata`, which has the addresses that the table lacks. */
enum
{
  MODULE_TABLE = 0,
  MODULE_NAMES = 1,
  MODULE_TEXT = 22,
  MODULE_FUNCTION_DATA_1_18 = 38,
  MODULE_FUNCTION_DATA_1_20 = 40,
  N_MODULE_WORDS
};

struct _StkGoLines
{
  const StkSection *table;
  GBytes *data;        /* nullable */
  GHashTable *by_name; /* from the place of a name to the index of its function, plus 1 */
};

const Elf64_Shdr *
stk_go_find_table_section (const StkElfFile *file)
{
  const Elf64_Shdr *section = stk_elf_file_find_section (file, ".gopclntab");

  return section != NULL ? section : stk_elf_file_find_section (file, ".data.rel.ro.gopclntab");
}

gboolean
stk_go_is_program (const char *path)
{
  g_autoptr (StkElfFile) file = stk_elf_file_open (path, NULL);

  return file != NULL && stk_go_find_table_section (file) != NULL;
}

gboolean
stk_go_is_process (pid_t pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/exe", pid);

  return stk_go_is_program (path);
}

/* Returns 0 if it is not found. */
static guint64
read_module_word (const StkElfFile *file, const Elf64_Shdr *table, gsize index)
{
  const Elf64_Shdr *section = stk_elf_file_find_section (file, ".go.module");
  g_autoptr (GBytes) bytes = stk_elf_file_read_section (
      file, section != NULL ? section : stk_elf_file_find_section (file, ".noptrdata"));
  gsize size = 0;
  const guint8 *data = bytes != NULL ? g_bytes_get_data (bytes, &size) : NULL;

  for (gsize at = 0; at + N_MODULE_WORDS * sizeof (guint64) <= size; at += sizeof (guint64))
    if (stk_load_u64 (data + at + MODULE_TABLE * sizeof (guint64)) == table->sh_addr
        && stk_load_u64 (data + at + MODULE_NAMES * sizeof (guint64)) - table->sh_addr - 1
               < table->sh_size)
      return stk_load_u64 (data + at + index * sizeof (guint64));
  return 0;
}

GBytes *
stk_go_read_table (const StkElfFile *file)
{
  const Elf64_Shdr *section = stk_go_find_table_section (file);
  GBytes *bytes = stk_elf_file_read_section (file, section);
  guint8 *table;
  guint64 text;
  gsize size;

  if (bytes == NULL || g_bytes_get_size (bytes) < STK_GO_TEXT_OFFSET + sizeof text
      || stk_load_u64 ((const guint8 *) g_bytes_get_data (bytes, NULL) + STK_GO_TEXT_OFFSET) != 0)
    return bytes;

  table = g_bytes_unref_to_data (bytes, &size);
  text = read_module_word (file, section, MODULE_TEXT);
  memcpy (table + STK_GO_TEXT_OFFSET, &text, sizeof text);
  /* A table that can't be placed would give wrong names. */
  return g_bytes_new_take (table, text != 0 ? size : 0);
}

static const char *
get_string (StkCursor text)
{
  return memchr (text.at, '\0', stk_cursor_get_remaining (&text)) != NULL && *text.at != '\0'
             ? (const char *) text.at
             : NULL;
}

gboolean
stk_go_symbols_find_function (const StkSection *table, guint64 address, StkSymbol *symbol)
{
  StkGoFunction function;

  if (!stk_go_find_function (table, 0, address, &function) || get_string (function.name) == NULL)
    return FALSE;
  *symbol = (StkSymbol){ get_string (function.name), address - function.start,
                         function.end - function.start };
  return TRUE;
}

/* Its size is not recorded, so this goes on to the end of its section. */
static GBytes *
read_function_data (const StkElfFile *file, const StkSection *table)
{
  guint64 address = read_module_word (file, stk_go_find_table_section (file),
                                      stk_go_get_format (table) == 18 ? MODULE_FUNCTION_DATA_1_18
                                                                      : MODULE_FUNCTION_DATA_1_20);

  for (const Elf64_Shdr *s = file->sections; s < file->sections + file->n_sections; s++)
    if ((s->sh_flags & SHF_ALLOC) && s->sh_type == SHT_PROGBITS
        && address - s->sh_addr < s->sh_size)
      return stk_elf_file_read_bytes (file, s->sh_offset + (address - s->sh_addr),
                                      s->sh_size - (address - s->sh_addr));
  return NULL;
}

StkGoLines *
stk_go_lines_new (const StkElfFile *file, const StkSection *table)
{
  StkGoLines *self = g_new0 (StkGoLines, 1);

  self->table = table;
  self->data = stk_go_get_format (table) != 0 ? read_function_data (file, table) : NULL;
  return self;
}

void
stk_go_lines_free (StkGoLines *self)
{
  if (self == NULL)
    return;

  g_clear_pointer (&self->data, g_bytes_unref);
  g_clear_pointer (&self->by_name, g_hash_table_unref);
  g_free (self);
}

static const char *
get_place (const StkGoFunction *function, guint64 address, guint *line)
{
  gint32 file = stk_go_get_value (function, STK_GO_FILE, address);

  *line = MAX (stk_go_get_value (function, STK_GO_LINE, address), 0);
  return file >= 0 && *line > 0 ? get_string (stk_go_get_file_name (function, file)) : NULL;
}

/* An inlined copy must get the line of the function proper, if there is one, to add up with it. */
static guint
find_first_line (StkGoLines *self, const StkGoInlinedCall *call)
{
  StkGoFunction function;
  gsize number;

  if (self->by_name == NULL)
    {
      self->by_name = g_hash_table_new (NULL, NULL);
      for (gsize i = stk_go_count_functions (self->table); i > 0; i--)
        g_hash_table_insert (self->by_name,
                             (gpointer) stk_go_get_function (self->table, 0, i - 1).name.at,
                             GSIZE_TO_POINTER (i));
    }
  if ((number = GPOINTER_TO_SIZE (g_hash_table_lookup (self->by_name, call->name.at))) == 0)
    return call->first_line;

  function = stk_go_get_function (self->table, 0, number - 1);
  return MAX (stk_go_get_value (&function, STK_GO_LINE, function.start), 0);
}

void
stk_go_lines_find (StkGoLines *self, guint64 address, GArray *locations)
{
  StkSection data = { 0 };
  StkSourceLocation *outermost;
  StkGoFunction function;
  StkGoInlinedCall call;

  g_return_if_fail (self != NULL && locations->len == 1);

  if (!stk_go_find_function (self->table, 0, address, &function))
    return;

  data.data = self->data != NULL ? g_bytes_get_data (self->data, &data.size) : NULL;
  while (locations->len < MAX_INLINE_DEPTH
         && stk_go_find_inlined_call (&function, &data, address, &call)
         && get_string (call.name) != NULL)
    {
      StkSourceLocation inlined = { get_string (call.name) };

      inlined.file = get_place (&function, address, &inlined.line);
      inlined.definition =
          (StkDefinition){ inlined.file, find_first_line (self, &call), STK_LANGUAGE_GO };
      g_array_insert_val (locations, 1, inlined);
      address = call.call_address;
    }

  outermost = &g_array_index (locations, StkSourceLocation, 0);
  outermost->file = get_place (&function, address, &outermost->line);
  outermost->definition.file = get_place (&function, function.start, &outermost->definition.line);
  if (outermost->definition.file != NULL)
    outermost->definition.language = STK_LANGUAGE_GO;
}
