#include "arch/arch.h"

static const StkArch *const all[] = {
#ifdef STK_INSIDE_AGENT
  stk_arch_native,
#else
  &stk_arch_x86_64,
  &stk_arch_aarch64,
#endif
};

const StkArch *
stk_arch_find_by_machine (unsigned elf_machine)
{
  for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
    if (all[i]->elf_machine == elf_machine)
      return all[i];
  return NULL;
}

const StkArch *
stk_arch_find_by_uname (const char *uname)
{
  for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
    for (size_t at = 0; all[i]->uname[at] == uname[at]; at++)
      if (uname[at] == '\0')
        return all[i];
  return NULL;
}
