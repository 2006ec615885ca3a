/* Finds the blocks that no chain of pointers leads to, as a conservative garbage collector would.
 *
 * Following pointers in another process would take a system call for each. So the heap is read
 * once, in order, into a graph of which block points into which, and marking runs on that.
 */
#pragma once

#include "record/sources/agent/leaks/blocks.h"

/* All memory outside the blocks' no_roots is a root, and so are the StkAddressRange of @more_roots
 * and the guint64 of @pointers. Afterwards each block in use is reached or lost. A lost one's owner
 * is the lost block that it hangs from, and that nothing outside a cycle points to: perhaps itself.
 */
void stk_blocks_mark (StkBlocks *blocks,
                      StkSpace *space,
                      const GArray *more_roots,
                      const GArray *pointers);
