/* The unwinder and the recorder have to know the program's loaded objects, but the loader's lock
 * may be held by any thread, this one included. So they are found without it.
 *
 * glibc 2.35 has a function for that. Before it, the loader's list is walked, which is safe while
 * nothing is being unloaded. Only dlclose() is wrapped: dlopen() and dlsym() depend on their
 * caller.
 */
#pragma once

#include "agent/writer.h"
#include "unwind/module.h"

#include <link.h>

#pragma GCC visibility push(hidden)

/* The ELF header of the loaded object that holds @address, or NULL. Likewise the next two. */
const void *stk_agent_find_object (uintptr_t address);
const struct link_map *stk_modules_find_map (uintptr_t address);
const Elf64_Phdr *stk_modules_find_segment (uintptr_t address);

/* Whether any thread is inside dlclose(). An object may then go unfound. */
bool stk_modules_is_closing (void);
/* Changes whenever an address may have come to mean other code. */
uint64_t stk_modules_get_generation (void);
/* The same, and in each new image: for the keys of things that the recorder has been sent. */
uint64_t stk_modules_get_salt (void);
bool stk_modules_find_code (void *user_data, uint64_t address, StkUnwindModule *module);

/* Makes the module that holds @address known to the recorder, as for a variable's name. */
void stk_writer_announce_module (StkWriter *self, uintptr_t address);
/* The same for a stack. It returns a salt that outlasts dlclose(), as it tells which files these
 * are; or 0 if nothing has been closed yet, or a file has no build id to be known by.
 */
uint64_t stk_writer_announce_modules (StkWriter *self, const uint64_t *addresses, uint32_t count);

#pragma GCC visibility pop
