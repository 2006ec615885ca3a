/* Stand-ins for a JIT's functions. Each calls its first argument. */
#pragma once

#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; push $0; push $0; call *%rdi; leave; ret */
#define CALL_WITH_FRAME_POINTER "\x55\x48\x89\xe5\x6a\x00\x6a\x00\xff\xd7\xc9\xc3"
/* push %rax; call *%rdi; pop %rax; ret */
#define CALL_WITHOUT_FRAME_POINTER "\x50\xff\xd7\x58\xc3"
#else
/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
#define CALL_WITH_FRAME_POINTER                                                                    \
  "\xfd\x7b\xbd\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc3\xa8\xc0\x03\x5f\xd6"
/* str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret */
#define CALL_WITHOUT_FRAME_POINTER                                                                 \
  "\xfe\x0f\x1f\xf8\x00\x00\x3f\xd6\xfe\x07\x41\xf8\xc0\x03\x5f\xd6"
#endif

static inline void *
map_code (const char *code, size_t size)
{
  char *memory = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  memcpy (memory, code, size);
  mprotect (memory, size, PROT_READ | PROT_EXEC);
  __builtin___clear_cache (memory, memory + size);
  return memory;
}
