/* JFR spells a method as the JVM does: "java/util/List", "add", "(ILjava/lang/Object;)V". This
 * gives the name that Java's own tools print, "java.util.List.add(int, Object)", and makes stacks
 * of them.
 */
#pragma once

#include "formats/java/jfr-chunk.h"

typedef struct
{
  StkImport *import;
  StkJfrChunk *chunk;
  StkIdMap known; /* what the chunk's constants have become, by their places */
} StkJfrStacks;

StkStackId stk_jfr_intern_stack (StkJfrStacks *self, StkJfrValue trace, gboolean *is_cut);
StkStringId stk_jfr_intern_class_name (StkJfrStacks *self, StkJfrValue class);
