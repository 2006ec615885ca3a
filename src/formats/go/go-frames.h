/* Go's texts give a frame as a name and a place: "main.hold", "/src/main.go:8". */
#pragma once

#include "formats/io/import.h"

static inline StkFrameId
stk_go_intern_frame (StkBuilder *builder, StkStr name, StkStr place)
{
  const char *colon = stk_str_find_last (place, ':');
  StkFunction function = { stk_str_intern (name, builder), .language = STK_LANGUAGE_GO };
  guint64 line = 0;

  if (colon != NULL && stk_str_parse_integer ((StkStr){ colon + 1, place.end }, 10, &line))
    function.file = stk_str_intern ((StkStr){ place.start, colon }, builder);
  return stk_intern_source_frame (builder, &function, stk_to_signed (line));
}
