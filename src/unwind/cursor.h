/* Cursors into a module's tables and code. */
#pragma once

#include "base/cursor.h"
#include "unwind/module.h"

/* Its offsets count from the section's start. */
static inline StkCursor
stk_unwind_cursor_at (const StkUnwindSection *section, uint64_t offset)
{
  StkCursor self = stk_cursor_make (section->data, section->size, 0);

  stk_cursor_take (&self, offset);
  return self;
}

/* Its offsets are addresses as linked. It has overrun if the module has no code at @address. */
static inline StkCursor
stk_unwind_cursor_at_code (const StkUnwindModule *module, uint64_t address)
{
  for (size_t i = 0; i < STK_UNWIND_MAX_CODE_SEGMENTS; i++)
    {
      const StkUnwindSection *code = &module->code[i].bytes;
      uint64_t offset = address - code->address;

      if (offset < code->size)
        return stk_cursor_make (code->data + offset, code->size - offset, address);
    }

  return (StkCursor){ (const uint8_t *) module, (const uint8_t *) module, .overrun = true };
}
