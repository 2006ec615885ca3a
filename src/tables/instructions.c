#include "config.h"

#include "tables/instructions.h"

#include <glib/gi18n.h>

#include "analysis/query/labels.h"
#include "analysis/query/names.h"

#define TARGET_COLUMNS 60
#define FIELD(member) offsetof (StkInstruction, member)

static void
fill_place (const StkTableRows *rows, gconstpointer data, StkCell *cell)
{
  const StkInstruction *row = data;

  if (row->line != 0)
    cell->owned_text = g_strdup_printf ("%s:%u", stk_path_get_tail (row->file, 1), row->line);
}

/* An arrow marks where jumps land. */
static void
fill_label (const StkTableRows *rows, gconstpointer data, StkCell *cell)
{
  const StkInstruction *row = data;

  cell->value = (gint64) row->address;
  cell->owned_text =
      g_strdup_printf ("%s%" G_GINT64_MODIFIER "x", row->is_jump_target ? "→ " : "", row->address);
}

/* A jump within the listing says which way it goes, and to which line; a loop is a jump up. */
static void
fill_code (const StkTableRows *rows, gconstpointer data, StkCell *cell)
{
  const StkDisassembly *code = rows->source;
  const StkInstruction *row = data;
  const StkInstruction *to =
      row->jump_to >= 0 ? &g_array_index (code->instructions, StkInstruction, row->jump_to) : NULL;
  g_autofree char *target = stk_name_shorten (row->target, TARGET_COLUMNS);
  g_autofree char *line =
      to != NULL && to->line != 0 ? g_strdup_printf (_ ("line %u"), to->line) : NULL;

  if (to != NULL)
    cell->owned_text = g_strjoin (" ", row->text, to > row ? " ↓" : " ↑", line, NULL);
  else if (*target != '\0')
    cell->owned_text = g_strdup_printf ("%s  <%s>", row->text, target);
  else
    cell->text = row->text;
}

static void
fill_jump (const StkTableRows *rows, gconstpointer data, StkCell *cell)
{
  const StkDisassembly *code = rows->source;
  const StkInstruction *row = data;

  cell->absent = row->jump_to < 0;
  if (!cell->absent)
    cell->value = (gint64) g_array_index (code->instructions, StkInstruction, row->jump_to).address;
}

static void
fill_inlined_name (const StkTableRows *rows, gconstpointer name, StkCell *cell)
{
  cell->owned_text = stk_name_shorten (*(const char *const *) name, TARGET_COLUMNS / 2);
}

static const StkColumnSpec columns[] = {
  { "address", NULL, STK_CELL_ID, FIELD (address) },
  { "instruction", NULL, STK_CELL_TEXT, FIELD (text), stk_fill_text },
  { "target", NULL, STK_CELL_TEXT, FIELD (target), stk_fill_text },
  { "jumps_to", NULL, STK_CELL_ID, 0, fill_jump },
  { "file", NULL, STK_CELL_TEXT, FIELD (file), stk_fill_text },
  { "line", NULL, STK_CELL_ID, FIELD (line), stk_fill_uint32 },
  { "inlined", NULL, STK_CELL_TEXT, FIELD (inlined), stk_fill_text },
  { "symbol", NULL, STK_CELL_TEXT, FIELD (symbol), stk_fill_text },
  { "self", N_ ("Self"), STK_CELL_PART, FIELD (self), .flags = STK_COLUMN_OF_METRIC },
  { "total", N_ ("Total"), STK_CELL_SHARE, FIELD (total), .flags = STK_COLUMN_OF_METRIC },
  { "label", N_ ("Address"), STK_CELL_ID, 0, fill_label, .flags = STK_COLUMN_FOR_PEOPLE },
  { "code", N_ ("Instruction"), STK_CELL_TEXT, 0, fill_code, .flags = STK_COLUMN_FOR_PEOPLE },
  { "place", N_ ("Line"), STK_CELL_TEXT, 0, fill_place,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { "within", N_ ("Inlined"), STK_CELL_TEXT, FIELD (inlined), fill_inlined_name,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { NULL },
};

const StkTableSpec stk_instruction_table = {
  columns, "total,place,label,code,within",
  "address,instruction,target,file,line,inlined,self,total"
};

StkTableRows
stk_instruction_rows (const StkDisassembly *code)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_instruction_table, code->instructions), code->profile,
                         code->metric, code, code->total };
}
