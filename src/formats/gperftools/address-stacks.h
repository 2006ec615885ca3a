/* gperftools and jemalloc write stacks as bare addresses, and the text of /proc/self/maps that
 * gives them a meaning only at the end. So the stacks are kept until then.
 */
#pragma once

#include "formats/io/import.h"
#include "stacks/resolver.h"

typedef struct
{
  StkImport *import;
  StkResolver *resolver;
  GArray *addresses;
} StkAddressStacks;

typedef struct
{
  guint first;
  guint depth;
} StkAddressStack;

StkAddressStacks stk_address_stacks_make (StkImport *import);
void stk_address_stacks_clear (StkAddressStacks *self);

/* Gives a text's lines, less comments. At the heading of the mappings it reads those and ends. */
gboolean stk_address_stacks_read_line (StkAddressStacks *self, StkStr *line);
/* Reads the rest of the input. */
void stk_address_stacks_read_mappings (StkAddressStacks *self);
/* Keeps the addresses in @words. Returns FALSE if it has anything else. */
gboolean stk_address_stacks_parse (StkAddressStacks *self, StkStr words, StkAddressStack *stack);
StkStackId
stk_address_stacks_intern (StkAddressStacks *self, StkAddressStack stack, StkAddressesFlags flags);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkAddressStacks, stk_address_stacks_clear)

/* Their heap profiles count alike: "BLOCKS: BYTES [BLOCKS: BYTES]", in use and then allocated. */
#define STK_N_HEAP_NUMBERS 4

gboolean stk_take_heap_numbers (StkStr *text, guint64 *numbers);
/* What the number at @index stands for, if blocks were sampled every @interval bytes on average. */
double stk_scale_heap_number (const guint64 *numbers, guint index, double interval);
/* The bytes in use become the default metric. */
StkColumnId stk_intern_heap_column (StkBuilder *builder, guint index, gboolean is_estimate);
