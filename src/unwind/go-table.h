/* A stripped Go program has no symbols, lines or unwind tables, but its runtime needs all three and
 * keeps them in a table of its own, `.gopclntab`. This reads the layout of Go 1.18 and later, for
 * the unwinder and for naming. Any bytes are safe to give it.
 */
#pragma once

#include "arch/code.h"

/* Where the table's header has the address of the code. From Go 1.26 the linker leaves it at 0. */
#define STK_GO_TEXT_OFFSET 24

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
  StkCursor name; /* equal names have equal places */
  uint8_t flags;
} StkGoFunction;

/* What changes from one instruction of a function to the next, by its offset in the record. */
typedef enum
{
  STK_GO_FRAME_SIZE = 16,
  STK_GO_FILE = 20,
  STK_GO_LINE = 24,
} StkGoValue;

typedef struct
{
  StkCursor name;
  uint64_t call_address; /* has the place of the call, in the function that it is inlined into */
  uint32_t first_line;   /* 0 before Go 1.20 */
} StkGoInlinedCall;

/* The minor version of Go that brought this layout: 18, 20, or 0 for another. */
unsigned stk_go_get_format (const StkUnwindSection *table);
/* At most as many as the table has room for. */
uint64_t stk_go_count_functions (const StkUnwindSection *table);

/* @text is the address of the code, if the table lacks it. The C functions that Go's linker placed
 * are listed too.
 */
StkGoFunction stk_go_get_function (const StkUnwindSection *table, uint64_t text, uint64_t index);
bool stk_go_find_function (const StkUnwindSection *table,
                           uint64_t text,
                           uint64_t address,
                           StkGoFunction *function);

/* Returns -1 if there is none, as for C functions. */
int32_t stk_go_get_value (const StkGoFunction *function, StkGoValue kind, uint64_t address);
/* The name of a STK_GO_FILE. */
StkCursor stk_go_get_file_name (const StkGoFunction *function, uint32_t file);
bool stk_go_is_inlined (const StkGoFunction *function, uint64_t address);
/* Finds the innermost one at @address. @data is what the linker calls `go:func.*`. */
bool stk_go_find_inlined_call (const StkGoFunction *function,
                               const StkUnwindSection *data,
                               uint64_t address,
                               StkGoInlinedCall *call);
