/* A program may tell its command line before the recorder has heard of its exec, or after. This
 * keeps the latest lines until both are known.
 */
#pragma once

#include "profile/builder.h"
#include "stacks/tasks.h"

typedef struct _StkToldLines StkToldLines;

StkToldLines *stk_told_lines_new (void);
void stk_told_lines_free (StkToldLines *self);

/* It takes @line, which may be NULL. */
void stk_told_lines_add (StkToldLines *self, gint64 pid, gint64 time_ns, char *line);
/* Gives the process's row the line of its present program, unless /proc has given a better one. */
void
stk_told_lines_apply (StkToldLines *self, const StkTrackedProcess *process, StkBuilder *builder);
