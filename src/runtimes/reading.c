#include "runtimes/reading.h"

#include <string.h>

bool
stk_byte_stream_refill (StkByteStream *self)
{
  uint32_t size = self->n_unread < STK_MEMORY_BLOCK ? self->n_unread : STK_MEMORY_BLOCK;

  if (size == 0 || !stk_memory_read (self->memory, self->address, self->buffer, size))
    return false;
  self->address += size;
  self->n_unread -= size;
  self->position = 0;
  self->size = size;
  return true;
}

void
stk_memory_gather_all (const StkMemory *self,
                       const StkMemoryRange *ranges,
                       uint32_t count,
                       void *buffer)
{
  char *next = buffer;

  while (count > 0)
    {
      uint32_t n_done = self->gather (self->user_data, ranges, count, next);

      next += stk_memory_ranges_sum (ranges, n_done);
      if (n_done < count)
        {
          memset (next, 0, ranges[n_done].size);
          next += ranges[n_done++].size;
        }
      ranges += n_done;
      count -= n_done;
    }
}

bool
stk_memory_append_text (
    const StkMemory *self, uint64_t address, uint64_t length, char *text, size_t size)
{
  size_t used = strlen (text);
  bool is_read;

  if (length > size - used - 1)
    length = size - used - 1;
  is_read = length == 0 || stk_memory_read (self, address, text + used, length);
  text[is_read ? used + length : used] = '\0';
  return is_read;
}

uint64_t
stk_hash_bytes (uint64_t state, const uint8_t *bytes, uint64_t length, uint64_t size)
{
  state = stk_hash_word (state, length);
  for (uint64_t i = 0; i + sizeof (uint64_t) <= size && i < length; i += sizeof (uint64_t))
    state = stk_hash_word (state, stk_load_u64 (bytes, i)
                                      << (length - i < 8 ? 64 - 8 * (length - i) : 0));
  return state;
}

void
stk_runtime_stack_replace_outer (StkRuntimeStack *self,
                                 const StkFrameList *native,
                                 uint64_t stack_pointer)
{
  self->is_outer_part = true;
  for (self->n_callees = 0; self->n_callees + 1 < native->count; self->n_callees++)
    if (native->stack_pointers[self->n_callees + 1] > stack_pointer)
      break;
}

void
stk_frame_description_clear (StkFrameDescription *self)
{
  self->line = self->first_line = 0;
  self->needs_qualifying = false;
  *self->name = *self->file = '\0';
}

void
stk_text_append (char *text, size_t size, const char *addition)
{
  size_t used = strlen (text);
  size_t length = strnlen (addition, size - used - 1);

  memcpy (text + used, addition, length);
  text[used + length] = '\0';
}

void
stk_text_append_number (char *text, size_t size, uint32_t number)
{
  char digits[11] = "";
  char *first = digits + sizeof digits - 1;

  do
    *--first = (char) ('0' + number % 10);
  while ((number /= 10) != 0);
  stk_text_append (text, size, first);
}

bool
stk_text_has_prefix (const char *text, const char *prefix)
{
  return strncmp (text, prefix, strlen (prefix)) == 0;
}

bool
stk_text_has_any_prefix (const char *text, const char *const *prefixes)
{
  for (; *prefixes != NULL; prefixes++)
    if (stk_text_has_prefix (text, *prefixes))
      return true;
  return false;
}

bool
stk_text_is_versioned (const char *name, const char *stem)
{
  if (!stk_text_has_prefix (name, stem))
    return false;

  for (name += strlen (stem); *name != '\0'; name++)
    if (stk_text_has_prefix (name, ".so"))
      name += strlen (".so") - 1;
    else if (strchr ("0123456789.-", *name) == NULL)
      return false;
  return true;
}
