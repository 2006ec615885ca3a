#include "profile/frames.h"

StkLocationId
stk_intern_line (
    StkBuilder *builder, StkFunctionId function, StkStringId file, gint64 line, StkLocationId outer)
{
  StkLocation location = { function, file, stk_to_line (line), outer };

  return stk_builder_intern_location (builder, &location);
}

StkFrameId
stk_intern_source_frame (StkBuilder *builder, const StkFunction *function, gint64 line)
{
  StkStringId file = function->file;
  StkFunctionId id = stk_builder_intern_source_function (builder, function);

  return stk_builder_intern_location_frame (builder, stk_intern_line (builder, id, file, line, 0));
}

StkStackId
stk_push_inlined (StkBuilder *builder, StkStackId caller, StkLocation location)
{
  StkStack outer = *stk_builder_get_stack (builder, caller);
  StkFrameId frame;

  location.inlined_into = stk_builder_get_frame (builder, outer.frame)->location;
  frame =
      stk_builder_intern_location_frame (builder, stk_builder_intern_location (builder, &location));
  /* A frame that is yet to be named can hold nothing, so it stays as a caller. */
  return stk_builder_intern_stack (builder, location.inlined_into != 0 ? outer.parent : caller,
                                   frame);
}

StkStackId
stk_push_inlined_name (StkBuilder *builder, StkStackId caller, StkStringId name)
{
  StkFrameId outer = stk_builder_get_stack (builder, caller)->frame;
  StkModuleId module = stk_builder_get_frame (builder, outer)->module;

  return stk_push_inlined (builder, caller,
                           (StkLocation){ stk_builder_intern_function (builder, name, module, 0) });
}
