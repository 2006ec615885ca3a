/* Where to start a walk on x86-64. This file alone knows what HotSpot's prologues, epilogues and
 * interpreter do with the registers.
 */
#include "runtimes/hotspot/walk.h"

#include <string.h>

#define WORD sizeof (uint64_t)
/* Stubs save all the registers at most, the vectors among them. */
#define MAX_SLOTS_SEARCHED 48
#define MAX_ARGUMENTS_SIZE 65536

/* DWARF's numbers. */
#define RAX 0
#define RBX 3
#define R13 13

#define CALL_DIRECT 0xe8
#define CALL_INDIRECT 0xff
#define POP_RBP "\x5d"
#define POP_R13 "\x41\x5d"
#define RET "\xc3"
#define MOV_RSP_RBX "\x48\x8b\xe3"
#define JMP_R13 "\x41\xff\xe5"
#define POLL_ON_RETURN "\x49\x3b\xa7" /* cmp rsp, [r15 + 32 bits] */
#define SHORT_POLL_ON_RETURN "\x49\x3b\x67"
#define POLL_SIZE 7
#define SHORT_POLL_SIZE 4

static bool
is_instruction (const StkJavaWalk *self, uint64_t pc, const char *bytes)
{
  char found[4];

  return stk_code_cache_read (&self->cache, pc, found, strlen (bytes))
         && memcmp (found, bytes, strlen (bytes)) == 0;
}

bool
stk_java_walk_follows_call (const StkJavaWalk *self, uint64_t pc)
{
  uint8_t bytes[7];

  if (!stk_code_cache_read (&self->cache, pc - sizeof bytes, bytes, sizeof bytes))
    return false;
  if (bytes[sizeof bytes - 5] == CALL_DIRECT)
    return true;
  for (size_t i = 0; i + 1 < sizeof bytes; i++)
    if (bytes[i] == CALL_INDIRECT && (bytes[i + 1] >> 3 & 7) == 2)
      return true;
  return false;
}

static uint64_t
read_stack (const StkJavaWalk *self, uint64_t address)
{
  return stk_memory_read_word (self->cache.view->memory, address);
}

static bool
try_place (StkJavaWalk *self, StkJavaPlace place)
{
  return stk_hotspot_is_generated (self->cache.view->runtime, place.pc)
         && stk_java_walk_try (self, place);
}

/* Takes the word at @slot for the return address of @callee. */
static bool
try_return (StkJavaWalk *self, const StkCodeBlob *callee, uint64_t slot, uint64_t fp)
{
  if (fp + WORD == slot)
    fp = read_stack (self, fp);
  return try_place (self,
                    (StkJavaPlace){ read_stack (self, slot), slot + WORD, fp, .callee = callee });
}

static bool
search_for_return (StkJavaWalk *self, const StkCodeBlob *callee, uint64_t sp, uint64_t fp)
{
  for (uint64_t slot = sp; slot < sp + MAX_SLOTS_SEARCHED * WORD; slot += WORD)
    if (try_return (self, callee, slot, fp)
        || (slot > sp && try_return (self, callee, slot, slot - WORD)))
      return true;
  return fp > sp && try_return (self, callee, fp + WORD, fp);
}

/* Code that saves registers around a call has moved the stack pointer below its frame. */
static bool
search_for_frame (StkJavaWalk *self, StkJavaPlace place)
{
  for (uint32_t i = 0; i < MAX_SLOTS_SEARCHED; i++, place.sp += WORD)
    if (try_place (self, place))
      return true;
  return false;
}

static bool
try_interpreted_frame (StkJavaWalk *self, uint64_t sp, uint64_t fp, uint64_t bytecode)
{
  return try_place (self,
                    (StkJavaPlace){ self->cache.interpreter.address, sp, fp, true, bytecode });
}

/* On the way into an interpreted method, r13 is the caller's stack pointer. The return address is
 * on top of the stack, or in rax while room is made beneath it.
 */
static bool
try_interpreter_entry (StkJavaWalk *self, const uint64_t *registers)
{
  uint64_t sp = registers[STK_UNWIND_SP], fp = registers[STK_UNWIND_FP];
  uint64_t caller_sp = registers[R13];

  if (caller_sp - sp > MAX_ARGUMENTS_SIZE)
    return false;
  if (fp >= sp && fp < caller_sp
      && try_place (
          self, (StkJavaPlace){ read_stack (self, fp + WORD), caller_sp, read_stack (self, fp) }))
    return true;
  return try_place (self, (StkJavaPlace){ read_stack (self, sp), caller_sp, fp })
         || try_place (self, (StkJavaPlace){ registers[RAX], caller_sp, fp })
         || try_place (self, (StkJavaPlace){ read_stack (self, sp + WORD), caller_sp, fp });
}

/* On the way out, rbx is the caller's stack pointer, and the return address goes to r13. */
static bool
try_interpreter_exit (StkJavaWalk *self, const uint64_t *registers)
{
  uint64_t pc = registers[STK_UNWIND_PC];
  StkJavaPlace caller = { registers[R13], registers[RBX], registers[STK_UNWIND_FP] };

  if (is_instruction (self, pc, POP_R13))
    caller.pc = read_stack (self, registers[STK_UNWIND_SP]);
  else if (!is_instruction (self, pc, MOV_RSP_RBX) && !is_instruction (self, pc, JMP_R13))
    return false;
  return try_place (self, caller);
}

static bool
start_in_interpreter (StkJavaWalk *self, const uint64_t *registers)
{
  uint64_t sp = registers[STK_UNWIND_SP], fp = registers[STK_UNWIND_FP];

  if (try_interpreter_entry (self, registers) || try_interpreter_exit (self, registers))
    return true;
  if (fp - sp < STK_JVM_FRAME_FIXED_SIZE)
    return try_place (self, (StkJavaPlace){ read_stack (self, fp + WORD),
                                            read_stack (self, fp - STK_JVM_FRAME_CALLER_SP),
                                            read_stack (self, fp) });
  return try_interpreted_frame (self, sp, fp, registers[R13])
         || search_for_return (self, NULL, sp, fp);
}

/* An epilogue frees the frame, pops rbp, polls for a safepoint, and returns. */
static bool
has_left_frame (const StkJavaWalk *self, uint64_t pc)
{
  return is_instruction (self, pc, RET) || is_instruction (self, pc, POLL_ON_RETURN)
         || is_instruction (self, pc, SHORT_POLL_ON_RETURN)
         || is_instruction (self, pc - POLL_SIZE, POLL_ON_RETURN)
         || is_instruction (self, pc - SHORT_POLL_SIZE, SHORT_POLL_ON_RETURN);
}

static bool
start_in_blob (StkJavaWalk *self, const StkCodeBlob *blob, const uint64_t *registers)
{
  uint64_t pc = registers[STK_UNWIND_PC];
  uint64_t sp = registers[STK_UNWIND_SP], fp = registers[STK_UNWIND_FP];
  StkJavaPlace here = { pc, sp, fp, true };
  bool is_in_prologue = pc < blob->frame_complete;

  if (is_instruction (self, pc, POP_RBP) && try_return (self, blob, sp + WORD, sp))
    return true;
  if ((is_in_prologue || blob->frame_size == 0 || has_left_frame (self, pc))
      && try_return (self, blob, sp, fp))
    return true;
  if (is_in_prologue
      && (try_return (self, blob, sp + WORD, fp)
          || try_return (self, blob, sp + blob->frame_size - WORD, fp)))
    return true;
  if (blob->frame_size > 0 && try_place (self, here))
    return true;

  /* An adapter between compiled and interpreted code moves the arguments. */
  if (!blob->is_nmethod && try_interpreter_entry (self, registers))
    return true;
  return search_for_return (self, blob, sp, fp)
         || (blob->is_nmethod ? search_for_frame (self, here)
                              : try_interpreted_frame (self, sp, fp, 0));
}

bool
stk_java_walk_from_interrupt (StkJavaWalk *self, const StkUnwindRegisters *registers)
{
  uint64_t pc = registers->values[STK_UNWIND_PC];
  StkCodeBlob blob;

  if (stk_code_cache_is_interpreter (&self->cache, pc))
    return start_in_interpreter (self, registers->values);
  return stk_code_cache_find_blob (&self->cache, pc, &blob)
         && start_in_blob (self, &blob, registers->values);
}

bool
stk_java_walk_from_call (StkJavaWalk *self,
                         StkJavaPlace caller,
                         const StkUnwindRegisters *registers)
{
  uint64_t sp = caller.sp;
  StkCodeBlob blob;

  /* A callee that leaves the frame pointer alone has the caller's, and the JVM's save it first. */
  if (caller.fp == 0 && registers != NULL
      && try_place (self, (StkJavaPlace){ caller.pc, sp, registers->values[STK_UNWIND_FP], true }))
    return true;
  if (caller.fp == 0)
    caller.fp = read_stack (self, sp - 2 * WORD);
  if (try_place (self, caller))
    return true;
  if (!stk_code_cache_find_blob (&self->cache, caller.pc, &blob))
    return false;
  if (blob.is_nmethod)
    return search_for_frame (self, caller);
  return (caller.fp > sp && try_return (self, NULL, caller.fp + WORD, caller.fp))
         || search_for_return (self, NULL, sp, caller.fp);
}
