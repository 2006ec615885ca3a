#include "symbols/go-table.h"

#include "base/cursor.h"

#include "symbols/unaligned.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The 64-bit runtime.pcHeader. */
typedef struct
{
  guint32 magic;
  guint8 padding[2];
  guint8 instruction_size;
  guint8 pointer_size;
  guint64 n_functions;
  guint64 n_files;
  guint64 text_start;
  guint64 function_names;
  guint64 unit_files;
  guint64 file_names;
  guint64 value_programs;
  guint64 functions; /* pairs of (start, record), and the end of the last function */
} Header;

/* The start of runtime._func. */
typedef struct
{
  guint32 start;
  guint32 name;
  guint32 unused[3];
  guint32 file_program;
  guint32 line_program;
  guint32 n_other_programs;
  guint32 first_unit_file;
} Function;

struct _StkGoTable
{
  GBytes *bytes;
  const guint8 *data;
  gsize size;
  Header header;
};

const Elf64_Shdr *
stk_go_table_find_section (const StkElfFile *file)
{
  const Elf64_Shdr *section = stk_elf_file_find_section (file, ".gopclntab");

  return section != NULL ? section : stk_elf_file_find_section (file, ".data.rel.ro.gopclntab");
}

StkGoTable *
stk_go_table_new (const StkElfFile *file, GBytes *contents)
{
  const Elf64_Shdr *text = stk_elf_file_find_section (file, ".text");
  StkGoTable table;

  if (contents == NULL || text == NULL || g_bytes_get_size (contents) < sizeof table.header)
    return NULL;

  table.data = g_bytes_get_data (contents, &table.size);
  memcpy (&table.header, table.data, sizeof table.header);
  if ((table.header.magic != MAGIC_1_18 && table.header.magic != MAGIC_1_20)
      || table.header.pointer_size != 8 || table.header.n_functions > table.size
      || !stk_range_fits (table.header.functions, table.header.n_functions * 8 + 4, table.size))
    return NULL;

  /* Where it is left for the loader to fill in, Go's code has to fill the whole of `.text`. */
  if (table.header.text_start == 0)
    {
      guint32 end =
          stk_load_u32 (table.data + table.header.functions + table.header.n_functions * 8);

      if (text->sh_size - end > 64)
        return NULL;
      table.header.text_start = text->sh_addr;
    }

  table.bytes = g_bytes_ref (contents);
  return g_memdup2 (&table, sizeof table);
}

void
stk_go_table_free (StkGoTable *self)
{
  if (self == NULL)
    return;

  g_bytes_unref (self->bytes);
  g_free (self);
}

static gboolean
find_record (const StkGoTable *self, guint64 address, Function *function, guint32 *end)
{
  const guint8 *rows = self->data + self->header.functions;
  guint64 distance = address - self->header.text_start;
  gsize low = 0, high = self->header.n_functions + 1;
  guint64 record;

  while (low < high)
    {
      gsize middle = (low + high) / 2;

      if (stk_load_u32 (rows + middle * 8) <= distance)
        low = middle + 1;
      else
        high = middle;
    }
  if (low == 0 || low > self->header.n_functions)
    return FALSE;

  *end = stk_load_u32 (rows + low * 8);
  record = self->header.functions + stk_load_u32 (rows + low * 8 - 4);
  if (!stk_range_fits (record, sizeof *function, self->size))
    return FALSE;
  memcpy (function, self->data + record, sizeof *function);
  return TRUE;
}

gboolean
stk_go_table_find_function (const StkGoTable *self, guint64 address, StkSymbol *symbol)
{
  Function function;
  guint32 end;

  if (!find_record (self, address, &function, &end))
    return FALSE;

  *symbol = (StkSymbol){ .language = STK_LANGUAGE_GO };
  symbol->name = stk_elf_get_string (self->bytes, self->header.function_names + function.name);
  symbol->offset = address - self->header.text_start - function.start;
  symbol->size = end - function.start;
  return symbol->name[0] != '\0';
}

/* A program is pairs of (change of value, instructions it holds for). Returns -1 for no value. */
static gint32
evaluate (const StkGoTable *self, guint32 program, guint64 offset_in_function)
{
  StkCursor pairs = stk_cursor_make (self->data, self->size, 0);
  guint64 reached = 0;
  guint32 value = -1;

  stk_cursor_take (&pairs, self->header.value_programs + program);
  while (program != 0 && pairs.at < pairs.end)
    {
      guint32 change = stk_cursor_read_varint (&pairs);

      if (change == 0 && reached > 0)
        break;
      value += stk_zigzag_decode (change);
      reached += stk_cursor_read_varint (&pairs) * self->header.instruction_size;
      if (offset_in_function < reached)
        return value;
    }
  return -1;
}

void
stk_go_table_find_line (const StkGoTable *self, guint64 address, StkSourceLocation *location)
{
  Function function;
  guint64 offset, slot;
  gint32 file, line;
  guint32 end;

  if (!find_record (self, address, &function, &end))
    return;

  offset = address - self->header.text_start - function.start;
  file = evaluate (self, function.file_program, offset);
  line = evaluate (self, function.line_program, offset);
  slot = self->header.unit_files + 4 * ((guint64) function.first_unit_file + file);
  if (file < 0 || line <= 0 || !stk_range_fits (slot, 4, self->size))
    return;

  location->file =
      stk_elf_get_string (self->bytes, self->header.file_names + stk_load_u32 (self->data + slot));
  location->line = line;
}
