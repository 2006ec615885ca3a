/* An unwinder sees only the machine's frames, so every function of a script looks like the
 * interpreter's loop. The script's own frames are in another list, which the runtime keeps.
 *
 * So a stack on its way to the profile is a list of typed frames: each has a kind, an identity and
 * a stack pointer. The two lists become one by their stack pointers, with no names involved.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum
{
  STK_FRAME_NATIVE,      /* an address in the process: in a file's code, or in generated code */
  STK_FRAME_KERNEL,      /* an address in the kernel */
  STK_FRAME_INTERPRETED, /* a hash of a code object and an instruction */
  STK_FRAME_LABEL,       /* an StkFrameLabel: no code, but what the thread is doing */
  STK_N_FRAME_KINDS
} StkFrameKind;

typedef enum
{
  STK_LABEL_GARBAGE_COLLECTION,
  STK_LABEL_INTERPRETER, /* the runtime's own work, with none of the script's functions running */
  STK_LABEL_RUNTIME,     /* the same in a virtual machine, and its helper threads */
  STK_LABEL_COMPILATION,
  STK_N_LABELS,
  STK_NO_LABEL = STK_N_LABELS
} StkFrameLabel;

/* Frames, innermost first. They are kept by column, so that a stack of native frames alone is just
 * the addresses that an unwinder wrote.
 */
typedef struct
{
  const uint64_t *ids;
  const uint8_t *kinds;           /* StkFrameKind; NULL if all are native */
  const uint64_t *stack_pointers; /* NULL once they are no longer needed */
  uint32_t count;
  bool is_cut; /* outer frames are missing */
} StkFrameList;

/* A frame that a runtime keeps for itself. */
typedef struct
{
  uint64_t id;
  /* Anywhere in the native frame that runs this one, or 0 for that of the frame before. */
  uint64_t stack_pointer;
  uint64_t code; /* these two mean something to the runtime only */
  int32_t instruction;
  uint32_t kind; /* StkFrameKind */
} StkRuntimeFrame;

typedef struct
{
  StkRuntimeFrame *frames; /* innermost first */
  uint32_t count;
  bool is_cut;
  /* Whether these frames stand for all the native ones but the innermost @n_callees, as where the
   * unwinder can't pass generated code. They then need no stack pointers.
   */
  bool is_outer_part;
  uint32_t n_callees;
} StkRuntimeStack;

static inline StkFrameKind
stk_frame_list_get_kind (const StkFrameList *self, uint32_t index)
{
  return self->kinds != 0 ? self->kinds[index] : STK_FRAME_NATIVE;
}

/**
 * stk_frames_merge:
 * @native: with stack pointers
 * @ids: (out): room for @capacity frames, as in @kinds
 *
 * Makes each of the runtime's frames a callee of the native frame that runs it. Those beyond the
 * end of a cut native stack come last, and then make it whole.
 *
 * Returns: the frames in @ids and @kinds
 */
StkFrameList stk_frames_merge (const StkFrameList *native,
                               const StkRuntimeStack *runtime,
                               uint64_t *ids,
                               uint8_t *kinds,
                               uint32_t capacity);
