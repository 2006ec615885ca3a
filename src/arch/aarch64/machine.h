/* The constants and inline functions of aarch64. Include arch/arch.h, which has their contracts. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>

#define stk_arch_native (&stk_arch_aarch64)

#define STK_ARCH_ELF_MACHINE EM_AARCH64
#define STK_ARCH_AUDIT AUDIT_ARCH_AARCH64
#define STK_ARCH_CLOCK_SOURCE "arch_sys_counter"
#define STK_ARCH_FIRST_GLIBC "GLIBC_2.17"
#define STK_ARCH_HAS_OLD_VERSIONS 0
#define STK_ARCH_HAS_LINK_REGISTER 1

#define STK_ARCH_MIN_PAGE_SIZE ((size_t) 4096)
#define STK_ARCH_MAX_PAGE_SIZE ((size_t) 65536)

/* The ABI has none, and the kernel leaves none. */
#define STK_ARCH_RED_ZONE 0

/* For perf_event_attr.sample_regs_user: x11, x12, x15, x19 to x30, sp and the pc. */
#define STK_UNWIND_PERF_REGISTER_MASK UINT64_C (0x1fff89800)

static inline size_t
stk_arch_get_page_size (void)
{
  return getauxval (AT_PAGESZ);
}

static inline long
stk_syscall6 (long number, long a, long b, long c, long d, long e, long f)
{
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = f;

  __asm__ volatile("svc #0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}

static inline uint64_t
stk_arch_read_ticks (void)
{
  uint64_t ticks;

  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

/* The first waits for the loads, and the second keeps the counter from being read ahead. */
static inline void
stk_arch_fence_ticks (void)
{
  __asm__ volatile("dsb ishld\n\tisb" : : : "memory");
}

static inline void
stk_arch_prefetch_for_writing (const void *address)
{
  __builtin_prefetch (address, 1);
}

static inline void *
stk_arch_get_thread_pointer (void)
{
  void *pointer;

  __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
  return pointer;
}

/* xpaclri, which does nothing on a processor that signs nothing. */
static inline uint64_t
stk_arch_strip_signature (uint64_t address)
{
  register uint64_t x30 __asm__("x30") = address;

  __asm__("hint #7" : "+r"(x30));
  return x30;
}

/* In both loops, the empty asm keeps the compiler from making them into a call. */
static inline void *
stk_arch_copy (void *to, const void *from, size_t size)
{
  typedef uint64_t Word __attribute__ ((may_alias, aligned (1)));
  size_t at = 0;

  for (; size - at >= sizeof (Word); at += sizeof (Word))
    {
      __asm__("" : "+r"(at));
      *(Word *) ((char *) to + at) = *(const Word *) ((const char *) from + at);
    }
  for (; at < size; at++)
    {
      __asm__("" : "+r"(at));
      ((char *) to)[at] = ((const char *) from)[at];
    }
  return (char *) to + size;
}

static inline void
stk_arch_fill (void *to, int byte, size_t size)
{
  typedef uint64_t Word __attribute__ ((may_alias, aligned (1)));
  size_t at = 0;

  for (; size - at >= sizeof (Word); at += sizeof (Word))
    {
      __asm__("" : "+r"(at));
      *(Word *) ((char *) to + at) = (uint8_t) byte * UINT64_C (0x0101010101010101);
    }
  for (; at < size; at++)
    {
      __asm__("" : "+r"(at));
      ((char *) to)[at] = (char) byte;
    }
}

/* Naming x30 as lost makes the function save it, so that its CFI does not lead back to it. */
static inline __attribute__ ((always_inline)) uint32_t
stk_arch_save_registers (uint64_t (*values)[STK_UNWIND_N_REGISTERS])
{
  __asm__ volatile("stp x19, x20, [%1, #4*8]\n\t"
                   "mov x30, sp\n\t"
                   "stp x29, x30, [%1, #6*8]\n\t"
                   "stp x21, x22, [%1, #8*8]\n\t"
                   "stp x23, x24, [%1, #10*8]\n\t"
                   "stp x25, x26, [%1, #12*8]\n\t"
                   "stp x27, x28, [%1, #14*8]\n\t"
                   "adr x30, .\n\t"
                   "str x30, [%1, #16*8]"
                   : "=m"(*values)
                   : "r"(*values)
                   : "x30");
  return 0x1fff0;
}
