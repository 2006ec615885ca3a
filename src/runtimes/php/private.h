/* What the files of this folder share. The numbers are those of the headers in Zend/. */
#pragma once

#include "runtimes/reading.h"
#include "runtimes/runtime.h"

typedef struct
{
  uint64_t current_call; /* the address of executor_globals.current_execute_data */
  uint64_t bailout;      /* and of its pointer to the innermost jump buffer */
  StkDynamicSymbol executor;
  uint32_t function_file; /* an offset; the first and the last line follow */
} StkPhp;

static inline const StkPhp *
stk_php_get (const StkRuntime *runtime)
{
  return (const StkPhp *) runtime->state;
}

StkRuntimeStack stk_php_walk (const StkRuntimeView *view,
                              const StkFrameList *native,
                              StkRuntimeFrame *frames,
                              uint32_t capacity);
bool stk_php_describe (const StkRuntimeView *view,
                       const StkRuntimeFrame *frame,
                       StkFrameDescription *description);
