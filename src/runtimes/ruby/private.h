/* What the files of this folder share. The numbers are those of Ruby's vm_core.h and iseq.h.
 *
 * A method or a block is compiled to a sequence of instructions, whose "body" has its name, its
 * file and its table of lines.
 */
#pragma once

#include "runtimes/reading.h"
#include "runtimes/runtime.h"

/* What find_own_thread() gives: the walk may then call into the runtime. */
#define STK_RUBY_OWN_THREAD 1

#define STK_RUBY_OBJECT_SIZE 40
#define STK_RUBY_N_CLASSES 27
/* In place of an instruction; the frame's code is then a method's entry. */
#define STK_RUBY_C_METHOD (-2)

typedef struct
{
  uint64_t is_collecting; /* a function */
  StkDynamicSymbol stop;  /* ruby_stop() */
  uint16_t version;       /* 301 for 3.1 */
  uint16_t frame_size;
  uint16_t body_lines;
  uint16_t line_entry_size;
  uint64_t classes[STK_RUBY_N_CLASSES]; /* the addresses of stk_ruby_class_variables */
} StkRuby;

/* A method's entry in its class. */
typedef struct
{
  uint64_t unused[3];
  uint64_t id;
  uint64_t owner;
} StkRubyMethod;

extern const char *const stk_ruby_class_variables[STK_RUBY_N_CLASSES];

/* The start of a body. */
typedef struct
{
  uint32_t type;
  uint32_t n_instructions;
  uint64_t instructions;
  uint64_t parameters[6];
  uint64_t path;
  uint64_t base_label;
  uint64_t label;
  int32_t first_line; /* before 3.2 as a Ruby integer */
  int32_t unused;
} StkRubyBody;

static inline const StkRuby *
stk_ruby_get (const StkRuntime *runtime)
{
  return (const StkRuby *) runtime->state;
}

StkRuntimeStack stk_ruby_walk (const StkRuntimeView *view,
                               const StkFrameList *native,
                               StkRuntimeFrame *frames,
                               uint32_t capacity);
bool stk_ruby_describe (const StkRuntimeView *view,
                        const StkRuntimeFrame *frame,
                        StkFrameDescription *description);
/* These two append to @text. */
bool stk_ruby_copy_string (const StkRuntimeView *view, uint64_t string, char *text, size_t size);
bool stk_ruby_name_c_method (const StkRuntimeView *view, uint64_t entry, char *text, size_t size);
/* Gives 0 unless @array is one. */
uint64_t stk_ruby_read_element (const StkRuntimeView *view, uint64_t array, uint64_t index);
void stk_ruby_qualify (StkFrameDescription *description, const char *source, size_t size);
