/* What the unwinder needs of one ELF file: views of its code and its unwind tables.
 *
 * A module owns nothing and may be copied by value. Set it up once per file; then, for each
 * process that maps the file, copy it and set the bias.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STK_UNWIND_MAX_CODE_SEGMENTS 3

typedef struct
{
  const uint8_t *data;
  size_t size;
  uint64_t address; /* As linked, without the bias. */
} StkUnwindSection;

typedef struct
{
  StkUnwindSection bytes;
  uint64_t file_offset;
} StkUnwindSegment;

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

/* From the bytes of a whole file, or of the vdso, which must outlive the module. Returns false,
 * and leaves a module with no tables, if they are no ELF file of this architecture. */
bool stk_unwind_module_init_file (StkUnwindModule *self, const void *data, size_t size);

/* From an object loaded into this process. @header is its ELF header, the start of its first
 * mapping (dlfo_map_start). Sets the bias too, and is cheap enough for every find_module call. */
bool stk_unwind_module_init_loaded (StkUnwindModule *self, const void *header);

/* Sets the bias, given that the code at @file_offset is mapped at @address. Returns false if the
 * file has no code there. */
bool stk_unwind_module_place (StkUnwindModule *self, uint64_t address, uint64_t file_offset);

/* Tables that .eh_frame_hdr does not cover (static programs, .debug_frame) are searched from end
 * to end unless they have an index. The count is 0 for most files. @entries must outlive the
 * module and its copies. */
size_t stk_unwind_module_count_index (const StkUnwindModule *self);
void stk_unwind_module_build_index (StkUnwindModule *self,
                                    StkUnwindIndexEntry *entries,
                                    size_t n_entries);

/* Finds the bounds [@start, @end) of the function that holds @address, by its unwind table entry.
 * All three include the bias. */
bool stk_unwind_module_find_function (const StkUnwindModule *self,
                                      uint64_t address,
                                      uint64_t *start,
                                      uint64_t *end);

/* The function of this module that the call before @return_address leads to. Returns 0 if the call
 * is indirect or goes through the PLT. Both addresses include the bias. */
uint64_t stk_unwind_module_find_callee (const StkUnwindModule *self, uint64_t return_address);
