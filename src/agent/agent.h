/* Recording from inside a program must be safe wherever that program happens to be. This is the
 * base that makes it so, as the features see it.
 *
 * A feature exports wrappers, and has a table of hooks (hooks.h). To tell the recorder something:
 *
 *   StkWriter *writer = stk_agent_enter ();
 *   if (writer == NULL)
 *     return;
 *   StkStackKey stack = stk_writer_capture_stack (writer);
 *   Message *message = stk_writer_begin (writer, KIND, 0, sizeof *message);
 *   if (message != NULL)
 *     {
 *       message->stack = stack;
 *       stk_writer_send (writer, &message->header);
 *     }
 *   stk_agent_leave (writer);
 *
 * All of this is safe in a signal handler, takes no lock, never calls malloc, keeps errno, and has
 * no cancellation point. Between entering and leaving, call none of the program's code, and don't
 * block: wrappers that run meanwhile on this thread record nothing.
 */
#pragma once

#include "agent/entry.h"
#include "agent/hooks.h"
#include "agent/lookup.h"
#include "agent/memory.h"
#include "agent/modules.h"
#include "agent/pool.h"
#include "agent/stacks.h"
#include "agent/start.h"
