/* The constants and inline functions of x86-64. Include arch/arch.h, which has their contracts. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define stk_arch_native (&stk_arch_x86_64)

#define STK_ARCH_ELF_MACHINE EM_X86_64
#define STK_ARCH_AUDIT AUDIT_ARCH_X86_64
#define STK_ARCH_CLOCK_SOURCE "tsc"
#define STK_ARCH_FIRST_GLIBC "GLIBC_2.2.5"
/* Whether glibc also has the first versions of the condition variables and of posix_spawn. */
#define STK_ARCH_HAS_OLD_VERSIONS 1
#define STK_ARCH_HAS_LINK_REGISTER 0

#define STK_ARCH_MIN_PAGE_SIZE ((size_t) 4096)
#define STK_ARCH_MAX_PAGE_SIZE ((size_t) 4096)

/* Bytes below the stack pointer that a signal must leave alone. */
#define STK_ARCH_RED_ZONE 128

/* For perf_event_attr.sample_regs_user: the general registers and the pc, 17 in all. */
#define STK_UNWIND_PERF_REGISTER_MASK UINT64_C (0xff01ff)

static inline size_t
stk_arch_get_page_size (void)
{
  return STK_ARCH_MIN_PAGE_SIZE;
}

static inline long
stk_syscall6 (long number, long a, long b, long c, long d, long e, long f)
{
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  long result;

  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "0"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return result;
}

static inline uint64_t
stk_arch_read_ticks (void)
{
  return __builtin_ia32_rdtsc ();
}

static inline void
stk_arch_fence_ticks (void)
{
  __builtin_ia32_lfence ();
}

static inline void
stk_arch_prefetch_for_writing (const void *address)
{
  __asm__("prefetchw (%0)" : : "r"(address));
}

static inline void *
stk_arch_get_thread_pointer (void)
{
  void *pointer;

  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

static inline uint64_t
stk_arch_strip_signature (uint64_t address)
{
  return address;
}

static inline void *
stk_arch_copy (void *to, const void *from, size_t size)
{
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
  return to;
}

static inline void
stk_arch_fill (void *to, int byte, size_t size)
{
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

static inline __attribute__ ((always_inline)) uint32_t
stk_arch_save_registers (uint64_t (*values)[STK_UNWIND_N_REGISTERS])
{
  __asm__ volatile("movq %%rbx, 3*8(%1)\n\t"
                   "movq %%rbp, 6*8(%1)\n\t"
                   "movq %%rsp, 7*8(%1)\n\t"
                   "movq %%r12, 12*8(%1)\n\t"
                   "movq %%r13, 13*8(%1)\n\t"
                   "movq %%r14, 14*8(%1)\n\t"
                   "movq %%r15, 15*8(%1)\n\t"
                   "leaq 0(%%rip), %%rax\n\t"
                   "movq %%rax, 16*8(%1)"
                   : "=m"(*values)
                   : "D"(*values)
                   : "rax");
  return 0x1f0c8;
}
