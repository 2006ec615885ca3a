/* Private copies of what an unwinder reads of a binary. Not thread-safe.
 *
 * The unwinder looks at a few instructions of code that may be hundreds of megabytes long. So the
 * code gets address space at once, and contents a block at a time.
 */
#pragma once

#include "symbols/elf-file.h"
#include "symbols/symbol.h"

typedef struct
{
  StkUnwindSections sections;

  /*< private >*/
  const StkElfFile *file;
  GPtrArray *contents;
  guint64 code_offsets[STK_MAX_CODE_SEGMENTS];
  guint8 *is_block_loaded[STK_MAX_CODE_SEGMENTS];
} StkUnwindData;

/* @file must outlive the result. */
StkUnwindData *stk_unwind_data_new (const StkElfFile *file);
void stk_unwind_data_free (StkUnwindData *self);

void stk_unwind_data_load_code (StkUnwindData *self, guint64 address);

/* Returns an empty section if @file is NULL or lacks it. The contents last as long as @self. */
StkSection
stk_unwind_data_load_section (StkUnwindData *self, const StkElfFile *file, const char *name);
