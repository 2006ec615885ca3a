/* Stands in for .NET's libcoreclr.so, which is too large for every machine that tests. It starts as
 * that does: it copies the environment, opens a jitdump file if a variable says so, and lists each
 * method there. build-aux/test-machines records the real one.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__ ((visibility ("default")))

EXPORT char sccsid[] =
    "@(#)Version 8.0.1525.16413 @Commit: 0000000000000000000000000000000000000000";
EXPORT void coreclr_initialize (void);

/* Main() keeps a frame pointer, and calls PriceBasket(), which keeps none, and calls Hash(). */
__asm__(".section .rodata\n"
        "method_main: push %rbp; mov %rsp, %rbp; call method_price; pop %rbp; ret\n"
        "method_price: push %rax; call method_hash; add $8, %rsp; ret\n"
        "method_hash: mov $2000000, %ecx\n"
        "1: dec %ecx; jnz 1b; ret\n"
        "methods_end:\n"
        ".text");

__attribute__ ((visibility ("hidden"))) extern const char method_main[], method_price[],
    method_hash[], methods_end[];

#define VARIABLE "DOTNET_PerfMapEnabled"

/* Returns the copy of the one entry that matters here. */
static const char *
copy_environment (void)
{
  const char *found = "";

  for (char **entry = environ; *entry != NULL; entry++)
    if (strncmp (*entry, VARIABLE, strlen (VARIABLE)) == 0)
      found = strdup (*entry);
  return found;
}

static int
open_jitdump (const char *setting)
{
  char path[64];

  snprintf (path, sizeof path, "./jit-%d.dump", getpid ());
  return strcmp (setting, VARIABLE "=2") == 0
             ? open64 (path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
             : -1;
}

static void
list_method (int dump, char *code, const char *start, const char *end, const char *name)
{
  uint64_t record[7] = { [4] = (uintptr_t) code + (start - method_main), [5] = end - start };
  const struct iovec parts[] = { { record, sizeof record },
                                 { (void *) name, strlen (name) + 1 },
                                 { (void *) record[4], record[5] } };

  if (dump >= 0 && writev (dump, parts, 3) < 0)
    abort ();
}

void
coreclr_initialize (void)
{
  char *code =
      mmap (NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const char *setting = copy_environment ();
  int dump = open_jitdump (setting);

  memcpy (code, method_main, methods_end - method_main);
  list_method (dump, code, method_main, method_price,
               "void [Shop] Shop.Program::Main(string[])[QuickJitted]");
  list_method (dump, code, method_price, method_hash,
               "instance class [System.Runtime]System.Uri[] [Shop] "
               "Shop.Till`1[System.__Canon]::PriceBasket(!0)[OptimizedTier1]");
  list_method (dump, code, method_hash, methods_end,
               "int32 [System.Private.CoreLib] Interop+Sys::Hash()[PreJIT]");
  printf ("variable=%d\n", getenv (VARIABLE) != NULL || strstr (setting, VARIABLE) != NULL);
  while (clock () < CLOCKS_PER_SEC / 5)
    ((void (*) (void)) code) ();
}
