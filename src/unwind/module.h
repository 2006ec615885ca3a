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
  uint64_t bias;  /* Address at run time minus address as linked. */
  uint64_t entry; /* The entry point, as linked. */
  StkUnwindSegment code[STK_UNWIND_MAX_CODE_SEGMENTS];
  StkUnwindSection eh_frame_hdr;
  StkUnwindSection eh_frame;
  StkUnwindSection debug_frame; /* Set it yourself if it is compressed or in a separate file. */
  StkUnwindSection go_table;    /* .gopclntab */
  uint64_t text;                /* The address of .text, for Go tables that do not give it. */
  const StkUnwindIndexEntry *index;
  size_t index_length;
} StkUnwindModule;
