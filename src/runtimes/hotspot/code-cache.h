/* All that HotSpot generates lies in its code cache: the interpreter, compiled methods, which it
 * calls nmethods, and stubs. None has unwind tables, but each blob of code has a header with the
 * size of its frame. This finds the header for an address.
 *
 * The cache's memory is never given back, so the agent reads it without the kernel's help.
 */
#pragma once

#include "runtimes/hotspot/layout.h"

#define STK_MAX_CODE_HEAPS 4
#define STK_MAX_BLOB_HEADER_SIZE 512

typedef struct
{
  StkMemoryRange used;
  uint64_t map; /* a byte for each segment: how far back its block begins, at least */
  uint32_t segment_shift;
} StkCodeHeap;

typedef struct
{
  const StkRuntimeView *view;
  StkMemoryRange interpreter;
  uint64_t call_stub_return; /* where Java code returns to the JVM that called it */
  uint32_t n_heaps;
  StkCodeHeap heaps[STK_MAX_CODE_HEAPS];
} StkCodeCache;

typedef struct
{
  uint64_t address;
  uint64_t code;
  uint64_t frame_complete; /* before this the frame is still being built */
  uint32_t frame_size;     /* in bytes, with the return address; 0 if it has none to speak of */
  bool is_nmethod;
  /* Of an nmethod. */
  uint32_t compile_id;
  uint64_t stubs;      /* its handlers, after the code */
  int32_t original_pc; /* where a frame keeps its pc once it has been deoptimised */
} StkCodeBlob;

/* Fails until the JVM can run Java code. */
bool stk_code_cache_init (StkCodeCache *self, const StkRuntimeView *view);
bool stk_code_cache_read (const StkCodeCache *self, uint64_t address, void *buffer, size_t size);
bool stk_code_cache_find_blob (const StkCodeCache *self, uint64_t pc, StkCodeBlob *blob);

static inline bool
stk_hotspot_is_generated (const StkRuntime *runtime, uint64_t address)
{
  return address - runtime->generated.address < runtime->generated.size;
}

static inline bool
stk_code_cache_is_interpreter (const StkCodeCache *self, uint64_t pc)
{
  return pc - self->interpreter.address < self->interpreter.size;
}
