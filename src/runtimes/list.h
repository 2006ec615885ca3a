/* Nothing outside this folder should have to know which runtimes there are. This lists them. */
#pragma once

#include "runtimes/runtime.h"

/* Ends with NULL. */
extern const StkRuntimeClass *const stk_runtime_classes[];

/* Whether Stoker knows the frames that the runtime makes on this architecture. */
bool stk_runtime_fits_machine (const StkRuntimeClass *klass);

/* Whether the file at @path is, by its name, some runtime's own. */
bool stk_runtime_is_own_path (const char *path);

/* Returns whether the loaded object with its ELF header at @header holds a runtime. @program is the
 * header of the process's executable, or 0.
 */
bool stk_runtime_recognise (StkRuntime *self,
                            const StkMemory *memory,
                            uint64_t header,
                            uint64_t program);
