/* What the files of the HotSpot module share. */
#pragma once

#include "runtimes/hotspot/layout.h"

/* In an StkRuntimeFrame, the code is an nmethod, or with this bit a Method. The instruction of a
 * Method is a bytecode's index. That of an nmethod is an offset into its code; or 0 for the method
 * as a whole; or, for one into which another was inlined, minus the offset of its scope.
 */
#define STK_JVM_IS_METHOD 1

/* A reader of the numbers in which HotSpot packs its tables. */
typedef struct
{
  const uint8_t *at;
  const uint8_t *end;
  bool skips_zero; /* from JDK 20 no byte of a number is 0 */
} StkPackedReader;

/* Copies up to @size bytes at @address into @buffer, for the reader to go through. */
StkPackedReader
stk_packed_reader_open (const StkRuntimeView *view, uint64_t address, uint8_t *buffer, size_t size);
/* Gives 0 at the end. */
uint32_t stk_packed_reader_next (StkPackedReader *self);

/* Copies a Symbol's text, cut to @size with its NUL. Returns its length then, or 0. */
size_t
stk_hotspot_read_symbol (const StkRuntimeView *view, uint64_t symbol, char *text, size_t size);
/* The same for an entry of a constant pool. */
size_t stk_hotspot_read_constant (
    const StkRuntimeView *view, uint64_t pool, uint16_t index, char *text, size_t size);

/* That may give a thread of the collector, whose state is no JavaThread. */
uint64_t stk_hotspot_find_own_thread (const StkRuntime *runtime);
bool stk_hotspot_is_java_thread (const StkRuntimeView *view, uint64_t thread);
uint64_t stk_hotspot_find_thread (const StkRuntimeView *view, int32_t tid);
int32_t stk_hotspot_find_holder (const StkRuntimeView *view);

/* These give a Java object, or 0: the one that a field of the JVM's refers to, and the Thread that
 * holds a java.util.concurrent lock by itself.
 */
uint64_t
stk_hotspot_read_handle (const StkRuntimeView *view, uint64_t owner, StkHotSpotItem handle);
uint64_t stk_hotspot_read_lock_owner (const StkRuntimeView *view, uint64_t lock);

StkRuntimeStack stk_hotspot_walk (const StkRuntimeView *view,
                                  const StkFrameList *native,
                                  StkRuntimeFrame *frames,
                                  uint32_t capacity);
bool stk_hotspot_describe (const StkRuntimeView *view,
                           const StkRuntimeFrame *frame,
                           StkFrameDescription *description);

StkRuntimeLock
stk_hotspot_identify_lock (const StkRuntimeView *view, uint64_t futex, uint64_t stack_pointer);
bool stk_hotspot_name_thread (const StkRuntimeView *view, char *name, size_t size);

/* Replaces each of @count pointers by the word at @offset from it, or by 0, in few reads. @count is
 * at most STK_MAX_MEMORY_RANGES. Uses the first STK_JVM_FOLLOW_SCRATCH bytes of the scratch.
 */
void stk_hotspot_follow_all (const StkRuntimeView *view,
                             uint64_t *words,
                             uint32_t count,
                             uint32_t offset);
#define STK_JVM_FOLLOW_SCRATCH (STK_MAX_MEMORY_RANGES * sizeof (StkMemoryRange))

/* No two compilations have the same id, though one may get another's address. */
static inline StkRuntimeFrame
stk_hotspot_make_compiled_frame (uint64_t nmethod, uint32_t compile_id, int32_t instruction)
{
  uint64_t place = (uint64_t) compile_id << 32 | (uint32_t) instruction;

  return (StkRuntimeFrame){ stk_hash_word (stk_hash_word (0, nmethod), place), .code = nmethod,
                            .instruction = instruction, .kind = STK_FRAME_INTERPRETED };
}
