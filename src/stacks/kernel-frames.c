#include "stacks/kernel-frames.h"

static void
name_new_frame (StkKernelFrames *self, StkBuilder *builder, StkFrameId frame, guint64 address)
{
  const StkCodeRegion *text = &self->text;
  StkBinary *binary;
  guint64 offset;

  stk_name_frame_by_offset (builder, frame, 0);
  if (self->symbols != NULL)
    stk_namer_add_kernel_frame (self->namer, frame, self->symbols, address - self->shift);
  else if (text->start <= address && address < text->end
           && (binary = stk_code_file_get_binary (text->file)) != NULL
           && stk_binary_address_to_offset (
               binary, address - text->start + stk_binary_get_base_address (binary), &offset))
    stk_namer_add_frame (self->namer, frame, text->file, offset);
}

gboolean
stk_kernel_frames_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer)
{
  StkBuilder *builder = query->builder;
  StkModuleId module;

  if (query->kind != STK_FRAME_KERNEL)
    return FALSE;

  module = stk_builder_intern_module (builder, STK_KERNEL_MODULE_PATH, NULL, STK_MODULE_KERNEL);
  answer->frame = stk_builder_intern_frame (builder, module, query->id);
  if (stk_builder_get_frame (builder, answer->frame)->location == 0)
    name_new_frame (data, builder, answer->frame, query->id);
  return TRUE;
}
