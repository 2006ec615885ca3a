/* HotSpot's small encodings: packed numbers and symbols. */
#include "runtimes/hotspot/private.h"

#define FIRST_TO_SKIP_ZERO 20
#define MAX_PACKED_BYTES 5
#define BITS_PER_PACKED_BYTE 6
#define FIRST_CONTINUING_BYTE 192

/* What is wanted may end before a page that can't be read. */
static size_t
read_up_to (const StkMemory *memory, uint64_t address, void *buffer, size_t size)
{
  if (stk_memory_read (memory, address, buffer, size))
    return size;
  size = stk_memory_range_clip (address, size).size;
  return stk_memory_read (memory, address, buffer, size) ? size : 0;
}

StkPackedReader
stk_packed_reader_open (const StkRuntimeView *view, uint64_t address, uint8_t *buffer, size_t size)
{
  return (StkPackedReader){ buffer, buffer + read_up_to (view->memory, address, buffer, size),
                            stk_hotspot_get (view->runtime)->major_version >= FIRST_TO_SKIP_ZERO };
}

uint32_t
stk_packed_reader_next (StkPackedReader *self)
{
  uint32_t value = 0;

  for (uint32_t i = 0; i < MAX_PACKED_BYTES && self->at < self->end; i++)
    {
      uint32_t byte = *self->at++;

      value += (byte - self->skips_zero) << (BITS_PER_PACKED_BYTE * i);
      if (byte < FIRST_CONTINUING_BYTE)
        break;
    }
  return value;
}

size_t
stk_hotspot_read_symbol (const StkRuntimeView *view, uint64_t symbol, char *text, size_t size)
{
  size_t length =
      stk_jvm_read_number (view->memory, symbol + stk_jvm_at (view, STK_JVM_SYMBOL_LENGTH), 2);

  if (length >= size)
    length = size - 1;
  if (length > 0
      && !stk_memory_read (view->memory, symbol + stk_jvm_at (view, STK_JVM_SYMBOL_BODY), text,
                           length))
    length = 0;
  text[length] = '\0';
  return length;
}

size_t
stk_hotspot_read_constant (
    const StkRuntimeView *view, uint64_t pool, uint16_t index, char *text, size_t size)
{
  uint64_t entry = pool + stk_jvm_at (view, STK_JVM_POOL_SIZE) + index * sizeof (uint64_t);

  return stk_hotspot_read_symbol (view, index != 0 ? stk_memory_read_word (view->memory, entry) : 0,
                                  text, size);
}

void
stk_hotspot_follow_all (const StkRuntimeView *view,
                        uint64_t *words,
                        uint32_t count,
                        uint32_t offset)
{
  StkMemoryRange *ranges = view->scratch;

  for (uint32_t i = 0; i < count; i++)
    ranges[i] = (StkMemoryRange){ words[i] != 0 ? words[i] + offset : 0, sizeof *words };

  for (uint32_t i = 0; i < count; i++)
    {
      if (words[i] != 0)
        i += view->memory->gather (view->memory->user_data, ranges + i, count - i, words + i);
      if (i < count)
        words[i] = 0;
    }
}
