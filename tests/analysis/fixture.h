/* Profiles written by hand. A stack is "main;parse@libxml.so;scan:12", from the root: a function
 * may have a line and a module, and one that starts with "+" is inlined into the one before it.
 */
#pragma once

#include "analysis/trees/call-tree.h"
#include "profile/builder.h"

#define MS G_GINT64_CONSTANT (1000000)

/* The threads of every fixture. They are in process 100, and have the tids 100, 101 and 102. */
enum
{
  MAIN = 1,
  WORKER,
  HELPER,
};

StkBuilder *fixture_new (StkDataFlags data, gint64 duration_ns);
StkStackId fixture_stack (StkBuilder *builder, const char *stack);

/* Lines of "STACK COUNT", as samples of the main thread. */
StkProfile *fixture_from_folded (const char *text);
/* A tree in that form, with its lines sorted. */
char *fixture_fold_tree (const StkCallTree *tree);

void fixture_spend (StkBuilder *builder,
                    StkThreadId thread,
                    const char *stack,
                    StkThreadState state,
                    gint64 from_ns,
                    gint64 to_ns);
StkAllocationId fixture_allocate (
    StkBuilder *builder, StkThreadId thread, const char *stack, gint64 time_ns, guint64 size);
void fixture_free (StkBuilder *builder,
                   StkThreadId thread,
                   const char *stack,
                   gint64 time_ns,
                   StkAllocationId block);
StkLockId fixture_lock (StkBuilder *builder, StkLockType type, const char *symbol, guint64 offset);
/* One wait. @wait gives its lock and thread, and may give its holder, event and flags. */
void
fixture_wait (StkBuilder *builder, StkWait wait, const char *stack, gint64 from_ns, gint64 to_ns);
void fixture_blame (StkBuilder *builder,
                    StkLockId lock,
                    StkThreadId thread,
                    const char *stack,
                    gint64 from_ns,
                    gint64 to_ns);

/* @selection may be NULL. */
gint64 fixture_total (const StkProfile *profile, const StkSelection *selection, const char *metric);
