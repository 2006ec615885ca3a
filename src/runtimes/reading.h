/* What the modules of several runtimes need to turn another program's memory into names, with no
 * libc beyond the agent's few string functions.
 */
#pragma once

#include "runtimes/runtime.h"

/* A table or a text that is read from front to back, a block at a time. */
typedef struct
{
  const StkMemory *memory;
  uint8_t *buffer;  /* STK_MEMORY_BLOCK bytes */
  uint64_t address; /* of what is not in the buffer yet */
  uint64_t n_unread;
  uint32_t position;
  uint32_t size;
} StkByteStream;

bool stk_byte_stream_refill (StkByteStream *self);

/* Returns -1 at the end, and where nothing can be read. */
static inline int
stk_byte_stream_next (StkByteStream *self)
{
  return self->position < self->size || stk_byte_stream_refill (self)
             ? self->buffer[self->position++]
             : -1;
}

/* As the memory's gather, but a range that can't be read is filled with zeros. */
void stk_memory_gather_all (const StkMemory *self,
                            const StkMemoryRange *ranges,
                            uint32_t count,
                            void *buffer);

/* Appends @length bytes at @address to the string in @text, as far as its @size allows. */
bool stk_memory_append_text (
    const StkMemory *self, uint64_t address, uint64_t length, char *text, size_t size);

/* A hash of the first @length of @size bytes. */
uint64_t stk_hash_bytes (uint64_t state, const uint8_t *bytes, uint64_t length, uint64_t size);

/* For a runtime that can place only its innermost frame: in the native one that holds
 * @stack_pointer. The native frames from there outwards would pass for callers of all, and go.
 */
void stk_runtime_stack_replace_outer (StkRuntimeStack *self,
                                      const StkFrameList *native,
                                      uint64_t stack_pointer);
void stk_frame_description_clear (StkFrameDescription *self);

void stk_text_append (char *text, size_t size, const char *addition);
void stk_text_append_number (char *text, size_t size, uint32_t number);
bool stk_text_has_prefix (const char *text, const char *prefix);
/* @prefixes ends with NULL. */
bool stk_text_has_any_prefix (const char *text, const char *const *prefixes);
/* Whether a file's @name is @stem, and then at most a version: "php", "php8.2", "php-8.2.so". */
bool stk_text_is_versioned (const char *name, const char *stem);
