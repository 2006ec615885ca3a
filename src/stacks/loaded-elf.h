/* A program may load code from a memfd, or from a file that it unlinks at once, and an ordinary
 * user can then open that file by no path. But what the loader mapped is still in the process's
 * memory: the code, its unwind tables, its build id and its exported symbols.
 */
#pragma once

#include <sys/types.h>

#include "stacks/mapping.h"

/* Returns an ELF file made of those parts of the object that @mapping belongs to, or NULL. */
GBytes *stk_loaded_elf_copy (pid_t pid, const StkMapping *mapping);
