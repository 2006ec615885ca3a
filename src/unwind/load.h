/* The same ELF file is met as bytes on disk, in the recorder, and as a loaded object, in the agent.
 * These make a module of either, and find the functions in it.
 */
#pragma once

#include "unwind/cfi.h"

/* From the bytes of a whole file, or of the vdso, which must outlive the module. Returns false,
 * and leaves a module with no tables, if they are no ELF file of a known architecture. */
bool stk_unwind_module_init_file (StkUnwindModule *self, const void *data, size_t size);

/* From an object loaded into this process. @header is its ELF header, the start of its first
 * mapping (dlfo_map_start). Sets the bias too, and is cheap enough for every find_module call. */
bool stk_unwind_module_init_loaded (StkUnwindModule *self, const void *header);
/* The same from its program headers, which need not lie near its ELF header, or in it at all. */
void stk_unwind_module_init_mapped (StkUnwindModule *self,
                                    uint64_t bias,
                                    uint64_t entry,
                                    const void *segments,
                                    uint16_t n_segments);
/* Go's table has a section, but section headers are not loaded. This searches a loaded object for
 * it, if Go built that; keep the result, as the search is slow. It is empty if there is none. */
StkUnwindSection
stk_unwind_search_go_table (uint64_t bias, const void *segments, uint16_t n_segments);

/* Sets the bias, given that the code at @file_offset is mapped at @address. Returns false if the
 * file has no code there. */
bool stk_unwind_module_place (StkUnwindModule *self, uint64_t address, uint64_t file_offset);

/* Finds the bounds [@start, @end) of the function that holds @address, by its unwind table entry.
 * All three include the bias. */
bool stk_unwind_module_find_function (const StkUnwindModule *self,
                                      uint64_t address,
                                      uint64_t *start,
                                      uint64_t *end);

/* The function of this module that the call before @return_address leads to. Returns 0 if the call
 * is indirect or goes through the PLT. Both addresses include the bias. */
uint64_t stk_unwind_module_find_callee (const StkUnwindModule *self, uint64_t return_address);
