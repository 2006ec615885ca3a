/* The recorder has a binary as a file, and the agent as a loaded object. The unwinder sees either
 * as this: views of its code and its unwind tables.
 *
 * A module owns nothing and may be copied by value. Set it up once per file; then, for each
 * process that maps the file, copy it and set the bias.
 */
#pragma once

#include "arch/arch.h"

typedef struct
{
  uint64_t start;
  uint64_t location;
} StkUnwindIndexEntry;

typedef struct
{
  const StkArch *arch; /* NULL for the native one. */
  uint64_t bias;       /* Address at run time minus address as linked. */
  uint64_t entry;      /* The entry point, as linked. */
  StkUnwindSegment code[STK_UNWIND_MAX_CODE_SEGMENTS];
  StkUnwindSection eh_frame_hdr;
  StkUnwindSection eh_frame;
  StkUnwindSection debug_frame; /* Set it yourself if it is compressed or in a separate file. */
  StkUnwindSection go_table;    /* .gopclntab */
  uint64_t text;                /* The address of .text, for Go tables that do not give it. */
  const StkUnwindIndexEntry *index;
  size_t index_length;
} StkUnwindModule;

static inline const StkArch *
stk_unwind_module_get_arch (const StkUnwindModule *self)
{
  return stk_arch_or_native (self->arch);
}

/* @address is as linked. */
static inline StkUnwindInstruction
stk_unwind_module_decode (const StkUnwindModule *self, uint64_t address)
{
  return stk_unwind_module_get_arch (self)->decode (self->code, address);
}

/* The target of the direct call before @return_address, or 0. Both include the bias. */
static inline uint64_t
stk_unwind_module_get_call_target (const StkUnwindModule *self, uint64_t return_address)
{
  uint64_t target =
      stk_unwind_module_get_arch (self)->get_callee (self->code, return_address - self->bias);

  return target != 0 ? target + self->bias : 0;
}
