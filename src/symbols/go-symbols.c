#include "symbols/go-symbols.h"

#include "unwind/go-table.h"

static gboolean
find (const StkElfFile *file,
      const StkUnwindSection *table,
      guint64 address,
      StkGoFunction *function)
{
  const Elf64_Shdr *text = table->data != NULL ? stk_elf_file_find_section (file, ".text") : NULL;
  guint64 size = stk_go_get_unplaced_size (table);

  /* Where its address is left for the loader, Go's code has to fill the whole of `.text`. */
  return text != NULL && (size == 0 || text->sh_size - size <= 64)
         && stk_go_find_function (table, text->sh_addr, address, function);
}

static const char *
get_string (StkCursor text)
{
  return memchr (text.at, '\0', stk_cursor_get_remaining (&text)) != NULL && *text.at != '\0'
             ? (const char *) text.at
             : NULL;
}

gboolean
stk_go_symbols_find_function (const StkElfFile *file,
                              const StkSection *table,
                              guint64 address,
                              StkSymbol *symbol)
{
  StkGoFunction function;

  if (!find (file, table, address, &function) || get_string (function.name) == NULL)
    return FALSE;
  *symbol = (StkSymbol){ get_string (function.name), address - function.start,
                         function.end - function.start };
  return TRUE;
}

static const char *
get_place (const StkGoFunction *function, guint64 address, guint *line)
{
  gint32 file = stk_go_get_value (function, STK_GO_FILE, address);

  *line = MAX (stk_go_get_value (function, STK_GO_LINE, address), 0);
  return file >= 0 && *line > 0 ? get_string (stk_go_get_file_name (function, file)) : NULL;
}

void
stk_go_symbols_find_line (const StkElfFile *file,
                          const StkSection *table,
                          guint64 address,
                          StkSourceLocation *location)
{
  StkDefinition *definition = &location->definition;
  StkGoFunction function;

  if (!find (file, table, address, &function))
    return;
  location->file = get_place (&function, address, &location->line);
  definition->file = get_place (&function, function.start, &definition->line);
  if (definition->file != NULL)
    definition->language = STK_LANGUAGE_GO;
}
