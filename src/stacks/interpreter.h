/* An interpreted frame arrives as a bare id, among dozens of native frames that only run it and
 * that mean nothing to the script's author.
 *
 * This holds the names of one process's ids, as its runtime has described them, and takes the
 * machinery out of its stacks.
 */
#pragma once

#include "runtimes/runtime.h"
#include "stacks/frame-query.h"

/* Gives the region that holds @address, or NULL. */
typedef const StkCodeRegion *(*StkCodeRegionFinder) (gconstpointer user_data, guint64 address);

/* Copies @runtime, whose state only a walk needs, and adds a notice unless it is known. Source
 * files are sought as @pid sees them.
 */
StkInterpreter *stk_interpreter_new (StkBuilder *builder, const StkRuntime *runtime, pid_t pid);
void stk_interpreter_free (StkInterpreter *self);

const StkRuntime *stk_interpreter_get_runtime (StkInterpreter *self);

gboolean stk_interpreter_knows_frame (StkInterpreter *self, guint64 id);
/* May complete the name in @description. */
void stk_interpreter_add_frame (StkInterpreter *self, guint64 id, StkFrameDescription *description);

/* An StkFrameLink. */
gboolean
stk_interpreter_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer);

/**
 * stk_interpreter_hide_machinery:
 *
 * Leaves out the runtime's own native frames, and what led to them as the process or thread began.
 * One that begins a collection or a compilation leaves its label. Where there is none, and none of
 * the script's functions is running, STK_LABEL_INTERPRETER or STK_LABEL_RUNTIME stands for them.
 *
 * Returns: frames that last until the next call
 */
StkFrameList stk_interpreter_hide_machinery (StkInterpreter *self,
                                             StkThreadId thread,
                                             const StkFrameList *frames,
                                             StkCodeRegionFinder find_region,
                                             gconstpointer user_data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkInterpreter, stk_interpreter_free)
