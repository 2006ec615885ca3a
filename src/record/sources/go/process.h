/* What the parts that follow one Go process share. */
#pragma once

#include "record/session/session-private.h"
#include "record/sources/go/program.h"

typedef struct
{
  StkSession *session;
  StkBuilder *builder;
  StkResolver *resolver;
  StkGoProgram *program;
  guint64 bias;

  pid_t pid;
  StkProcessId row;
  StkThreadId main_thread; /* for what belongs to no thread */
  StkProcessMemory source;
  StkMemory memory;
} StkGoProcess;

/* The name of the function at an address in the process, or "". */
static inline const char *
stk_go_process_name_function (const StkGoProcess *self, guint64 address)
{
  return stk_go_program_find_function (self->program, address - self->bias, NULL);
}

/* Reads a word of one of the program's variables. */
static inline guint64
stk_go_process_read_variable (const StkGoProcess *self, guint64 linked_address)
{
  return stk_memory_read_word (&self->memory, linked_address + self->bias);
}

static inline const char *
stk_go_process_get_name (const StkGoProcess *self)
{
  return stk_builder_get_string (self->builder,
                                 stk_builder_peek (self->builder)->processes[self->row].name);
}

/* The frames last until the resolver's next unwinding. */
static inline StkFrameList
stk_go_process_unwind (const StkGoProcess *self,
                       gint64 time_ns,
                       StkGoPlace place,
                       const StkUnwindStack *bytes)
{
  StkUnwindRegisters registers;

  stk_unwind_registers_from_pc_sp (&registers, place.pc, place.sp);
  if (STK_ARCH_HAS_LINK_REGISTER && place.link != 0)
    {
      registers.values[STK_UNWIND_LINK] = place.link;
      registers.known |= 1U << STK_UNWIND_LINK;
    }
  return stk_resolver_unwind_frames (self->resolver, self->main_thread, time_ns, &registers, bytes,
                                     NULL);
}
