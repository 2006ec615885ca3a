/* What the files of the CPython module need of each other. */
#pragma once

#include "runtimes/cpython/layout.h"
#include "runtimes/runtime.h"

typedef struct __attribute__ ((may_alias))
{
  StkCPythonLayout layout;
  uint64_t runtime;
  uint64_t code_type;
  uint64_t get_thread_state; /* the function */
  StkDynamicSymbol eval_function;
} StkCPython;

static inline const StkCPython *
stk_cpython_get (const StkRuntime *runtime)
{
  return (const StkCPython *) runtime->state;
}

static inline uint64_t
stk_cpython_get_gil (const StkCPython *self, uint64_t interpreter)
{
  return (self->layout.minor >= 12 ? interpreter : self->runtime) + self->layout.gil;
}

/* walk.c */
StkRuntimeStack stk_cpython_walk (const StkRuntimeView *view,
                                  const StkFrameList *native,
                                  StkRuntimeFrame *frames,
                                  uint32_t capacity);

/* code.c */
bool stk_cpython_describe (const StkRuntimeView *view,
                           const StkRuntimeFrame *frame,
                           StkFrameDescription *description);

/* qualify.c */
void stk_cpython_qualify (StkFrameDescription *description, const char *source, size_t size);

/* locks.c */
StkRuntimeLock
stk_cpython_identify_lock (const StkRuntimeView *view, uint64_t semaphore, uint64_t stack_pointer);
uint64_t stk_cpython_locate_lock (const StkRuntimeView *view, uint64_t semaphore);
