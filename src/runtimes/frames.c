#include "runtimes/frames.h"

typedef struct
{
  uint64_t *ids;
  uint8_t *kinds;
  uint32_t count;
  uint32_t capacity;
  bool has_overflowed;
} Output;

static void
append (Output *self, uint64_t id, StkFrameKind kind)
{
  if (self->count == self->capacity)
    {
      self->has_overflowed = true;
      return;
    }
  self->ids[self->count] = id;
  self->kinds[self->count++] = kind;
}

/* The address at which the native frame @index ends. */
static uint64_t
get_frame_end (const StkFrameList *native, uint32_t index)
{
  uint64_t outermost = native->stack_pointers[native->count - 1];

  /* Nothing is known to lie in the last frame of a cut stack, or in one on a signal stack. */
  if (index + 1 == native->count)
    return native->is_cut ? outermost : UINT64_MAX;
  return native->stack_pointers[index + 1] <= outermost ? native->stack_pointers[index + 1] : 0;
}

StkFrameList
stk_frames_merge (const StkFrameList *native,
                  const StkRuntimeStack *runtime,
                  uint64_t *ids,
                  uint8_t *kinds,
                  uint32_t capacity)
{
  const StkRuntimeFrame *frame = runtime->frames;
  const StkRuntimeFrame *end = frame + runtime->count;
  Output output = { ids, kinds, 0, capacity };
  bool is_cut;

  for (uint32_t i = 0; runtime->is_outer_part && i < runtime->n_callees; i++)
    append (&output, native->ids[i], stk_frame_list_get_kind (native, i));
  for (uint32_t i = 0; !runtime->is_outer_part && i < native->count; i++)
    {
      for (; frame < end && frame->stack_pointer < get_frame_end (native, i); frame++)
        append (&output, frame->id, frame->kind);
      /* The native frames further out would pass for the callers of the last that was found. */
      if (runtime->is_cut && runtime->count > 0 && frame == end)
        break;
      append (&output, native->ids[i], stk_frame_list_get_kind (native, i));
    }

  is_cut = runtime->is_cut || (!runtime->is_outer_part && native->is_cut && frame == end);
  for (; frame < end; frame++)
    append (&output, frame->id, frame->kind);
  return (StkFrameList){ ids, kinds, 0, output.count, is_cut || output.has_overflowed };
}
