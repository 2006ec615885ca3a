/* A source line may be dozens of instructions, of which one waits for memory. To show which, a
 * function's code is needed, and a profile holds none: only the offsets at which it was sampled.
 *
 * So this finds the binary again by its build id, decodes the function, and gives each instruction
 * the costs of the frames that lie in it. It reads files, so call it in a worker.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef struct
{
  gint64 self;     /* as for a line: these add up to the function's own */
  gint64 total;    /* with what it calls, and with code that is inlined here */
  guint64 address; /* in the binary, as objdump shows it */
  const char *text;
  const char *target; /* the name of what it calls, jumps to or accesses; may be empty */
  gint64 jump_to;     /* the row that it jumps to, or -1 */
  gboolean is_jump_target;

  const char *file; /* and the line of the function that it belongs to; may be empty */
  guint32 line;
  const char *inlined; /* the innermost function that is inlined here; may be empty */
  const char *symbol;  /* that the code lies in: "parse", or a caller into which it is inlined */
  gboolean starts_run; /* it does not follow on from the row before */
} StkInstruction;

typedef struct
{
  StkProfile *profile;
  const StkMetric *metric;
  StkFunctionId function;
  gint64 total;
  /* StkInstruction, by address: all of each copy or clone of the function that has a cost. Where it
   * is inlined, only its own part of the caller.
   */
  GArray *instructions;
  GStringChunk *texts;
} StkDisassembly;

/* Where to look for a binary besides its recorded path. All may be zero. */
typedef struct
{
  const char *const *folders;
  const char *sysroot;
  gboolean debuginfod;
} StkBinaryPlaces;

/* Whether the profile has offsets in a binary for @function. It costs little. */
gboolean stk_can_disassemble (const StkProfile *profile, StkFunctionId function);

/* Fails with STK_ERROR_NO_DATA and a sentence for the user if there is no code to show. @places may
 * be NULL.
 */
StkDisassembly *stk_disassembly_new (const StkProfile *profile,
                                     const StkSelection *selection,
                                     StkFunctionId function,
                                     const StkBinaryPlaces *places,
                                     GCancellable *cancellable,
                                     GError **error);
void stk_disassembly_free (StkDisassembly *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDisassembly, stk_disassembly_free)
