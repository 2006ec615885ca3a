/* Code with each kind of unusual frame, to be stepped through. It is built in several ways. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OPAQUE __attribute__ ((noipa))

void scenes_play (void);
long leaf_without_cfi (long count);
long caller_without_cfi (void (*callback) (void *));
void keep_way_out_elsewhere (void);

#ifdef __x86_64__
__asm__(".text\n"
        "leaf_without_cfi:\n"
        "  push %rbp\n"
        "  push %rbx\n"
        "  sub $40, %rsp\n"
        "  mov %rdi, %rbp\n"
        "1: test %rbp, %rbp\n"
        "  jz 2f\n"
        "  push %rbp\n"
        "  pop %rbx\n"
        "  dec %rbp\n"
        "  jmp 1b\n"
        "2: add $40, %rsp\n"
        "  pop %rbx\n"
        "  pop %rbp\n"
        "  ret\n"
        "caller_without_cfi:\n"
        "  sub $24, %rsp\n"
        "  mov %rbp, 8(%rsp)\n"
        "  mov %rdi, %rbp\n"
        "  call *%rbp\n"
        "  mov 8(%rsp), %rbp\n"
        "  add $24, %rsp\n"
        "  ret\n");

/* As OpenSSL does in AES-GCM and SHA-2. The escapes say that the CFA is 8 above the word at sp + 24
 * or sp - 8.
 */
__asm__(".text\n"
        "keep_way_out_elsewhere:\n"
        "  .cfi_startproc\n"
        "  mov %rsp, %rax\n"
        "  .cfi_def_cfa_register %rax\n"
        "  sub $256, %rsp\n"
        "  and $-64, %rsp\n"
        "  call 1f\n"
        "  mov %rax, 24(%rsp)\n"
        "  .cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8\n"
        "  movq $1, (%rsp)\n"
        "  movq $2, 8(%rsp)\n"
        "  movq $3, 16(%rsp)\n"
        "  mov %rax, -8(%rsp)\n"
        "  .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
        "  xor %eax, %eax\n"
        "  mov -8(%rsp), %rsp\n"
        "  .cfi_def_cfa %rsp, 8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        "1: .cfi_startproc\n"
        "  ret\n"
        "  .cfi_endproc\n");
#else
__asm__(".text\n"
        "leaf_without_cfi:\n"
        "  sub sp, sp, #48\n"
        "1: cbz x0, 2f\n"
        "  stp x19, x20, [sp, #-16]!\n"
        "  ldp x19, x20, [sp], #16\n"
        "  sub x0, x0, #1\n"
        "  b 1b\n"
        "2: add sp, sp, #48\n"
        "  ret\n"
        "caller_without_cfi:\n"
        "  hint #25\n" /* paciasp */
        "  str x30, [sp, #-32]!\n"
        "  sub sp, sp, #1, lsl #12\n"
        "  blr x0\n"
        "  add sp, sp, #1, lsl #12\n"
        "  ldr x30, [sp], #32\n"
        "  hint #29\n" /* autiasp */
        "  ret\n");

/* As glibc's rawmemchr does, it keeps its return address in x15 while it makes a call. */
__asm__(".text\n"
        "keep_way_out_elsewhere:\n"
        "  .cfi_startproc\n"
        "  mov x15, x30\n"
        "  .cfi_register x30, x15\n"
        "  bl 1f\n"
        "  ret x15\n"
        "  .cfi_endproc\n"
        "1: .cfi_startproc\n"
        "  ret\n"
        "  .cfi_endproc\n");
#endif

static OPAQUE void
use (void *data)
{
}

static int
compare (const void *a, const void *b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

static OPAQUE void
call_libc (void)
{
  const char *words[] = { "pear", "fig", "apple", "lime" };
  struct timespec now;
  char text[32];

  qsort (words, 4, sizeof words[0], compare);
  clock_gettime (CLOCK_MONOTONIC, &now);
  snprintf (text, sizeof text, "%s %d", words[0], 42);
  use (text);
}

static OPAQUE void
realign (void (*next) (void))
{
  char aligned[64] __attribute__ ((aligned (64)));

  use (aligned);
  next ();
  use (aligned);
}

/* With alloca as well, GCC keeps the incoming stack pointer in a register of its own. */
static OPAQUE void
realign_and_grow (size_t size, void (*next) (void))
{
  char aligned[64] __attribute__ ((aligned (64)));

  use (alloca (size));
  realign (next);
  use (aligned);
}

static OPAQUE void
call_assembly (size_t size)
{
  use (alloca (size));
  leaf_without_cfi (2);
  caller_without_cfi (use);
  keep_way_out_elsewhere ();
}

void
scenes_play (void)
{
  realign_and_grow (100, call_libc);
  call_assembly (24);
}
