#include "stacks/frame-chain.h"

#include "stacks/interpreter.h"
#include "stacks/jit-frames.h"

static gboolean
name_label (gpointer unused, const StkFrameQuery *query, StkFrameAnswer *answer)
{
  static const char *const names[STK_N_LABELS] = {
    [STK_LABEL_GARBAGE_COLLECTION] = STK_NAME_GARBAGE_COLLECTION,
    [STK_LABEL_INTERPRETER] = STK_NAME_INTERPRETER,
    [STK_LABEL_RUNTIME] = STK_NAME_RUNTIME,
    [STK_LABEL_COMPILATION] = STK_NAME_COMPILATION,
  };

  if (query->kind != STK_FRAME_LABEL)
    return FALSE;
  answer->frame = stk_builder_intern_pseudo_frame (
      query->builder, query->id < STK_N_LABELS ? names[query->id] : STK_NAME_UNKNOWN);
  return TRUE;
}

static gboolean
name_code_of_file (gpointer namer, const StkFrameQuery *query, StkFrameAnswer *answer)
{
  StkCodeFile *file = query->region != NULL ? query->region->file : NULL;
  guint64 offset;

  if (file == NULL || query->jit != NULL)
    return FALSE;

  offset = stk_code_region_get_offset (query->region, query->id);
  answer->frame =
      stk_builder_intern_frame (query->builder, stk_code_file_get_module (file), offset);
  if (stk_builder_get_frame (query->builder, answer->frame)->location == 0)
    stk_namer_add_frame (namer, answer->frame, file, offset);
  return TRUE;
}

StkFrameAnswer
stk_frame_chain_ask (StkFrameChain *self, const StkFrameQuery *query)
{
  const struct
  {
    StkFrameLink link;
    gpointer self;
  } links[] = {
    { stk_hidden_library_name_frame, &self->hidden_library },
    { name_code_of_file, self->namer },
    { stk_kernel_frames_name_frame, &self->kernel },
    { stk_jit_frames_name_frame, query->jit },
    { stk_interpreter_name_frame, query->interpreter },
    { name_label, NULL },
  };
  StkFrameAnswer answer = { 0 };

  for (gsize i = 0; i < G_N_ELEMENTS (links); i++)
    if (links[i].link (links[i].self, query, &answer))
      return answer;
  return (StkFrameAnswer){ stk_builder_intern_frame (query->builder, 0, query->id),
                           STK_ANSWER_CHANGEABLE };
}
