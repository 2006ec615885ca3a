/* A stripped Go program has no symbols, lines or unwind tables, but its runtime needs all three and
 * keeps them in a table of its own, `.gopclntab`. This reads the layout of Go 1.18 and later, for
 * the unwinder and for naming. Any bytes are safe to give it.
 */
#pragma once

#include "arch/code.h"

enum
{
  STK_GO_TOP_FRAME = 1 << 0,
  STK_GO_WRITES_SP = 1 << 1,
};

typedef struct
{
  const StkUnwindSection *table;
  uint64_t record; /* its offset in the table */
  uint64_t start;
  uint64_t end;
  StkCursor name;
  uint8_t flags;
} StkGoFunction;

/* What changes from one instruction of a function to the next, by its offset in the record. */
typedef enum
{
  STK_GO_FRAME_SIZE = 16,
  STK_GO_FILE = 20,
  STK_GO_LINE = 24,
} StkGoValue;

/* The size of all the code that @table covers, if it leaves its address to the loader; or 0. */
uint64_t stk_go_get_unplaced_size (const StkUnwindSection *table);
/* @text is the address of that code. Also finds the C functions that Go's linker placed. */
bool stk_go_find_function (const StkUnwindSection *table,
                           uint64_t text,
                           uint64_t address,
                           StkGoFunction *function);
/* Returns -1 if there is none, as for C functions. */
int32_t stk_go_get_value (const StkGoFunction *function, StkGoValue kind, uint64_t address);
/* The name of a STK_GO_FILE. */
StkCursor stk_go_get_file_name (const StkGoFunction *function, uint32_t file);
