/* A stripped Go program names its functions but not its variables. So each of the runtime's
 * variables is found among those that a function of the runtime refers to.
 *
 * Addresses here are as linked. One of these serves all processes that run the same file.
 */
#pragma once

#include "record/sources/go/layout.h"
#include "symbols/binary.h"
#include "unwind/go-table.h"

/* The code of a larger one is not looked at. */
#define STK_GO_MAX_FUNCTION_SIZE (1 << 20)

typedef struct
{
  StkBinary *binary;
  const StkSection *table;
  gboolean is_known; /* without this, nothing below is */
  StkGoLayout layout;

  guint64 goroutines;     /* a slice of all */
  guint64 threads;        /* the head of their list */
  guint64 wanted_signals; /* a mask of those that the program has asked for */
  guint64 preemption;     /* the function that the runtime's own signal makes a goroutine call */

  /* Each is 0 if it was not found. */
  guint64 heap_rate;
  guint64 heap_buckets;
  gboolean can_read_own_heap;

  GHashTable *critical_sections; /* for critical-sections.c */
} StkGoProgram;

/* @memory is that of a process whose runtime has started, with the file loaded at @bias. */
StkGoProgram *stk_go_program_new (StkBinary *binary, const StkMemory *memory, guint64 bias);
void stk_go_program_free (StkGoProgram *self);

/* The name of the function at @address, or "". @function may be NULL. */
const char *
stk_go_program_find_function (const StkGoProgram *self, guint64 address, StkGoFunction *function);

/* The addresses in data that @function's instructions name, as guint64, each once. */
GArray *stk_go_program_list_references (const StkGoProgram *self, const StkGoFunction *function);

static inline gboolean
stk_go_addresses_have (const GArray *addresses, guint64 address)
{
  for (guint i = 0; i < addresses->len; i++)
    if (g_array_index (addresses, guint64, i) == address)
      return TRUE;
  return FALSE;
}
