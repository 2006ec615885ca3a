/* Like subject.c, for names that have scopes and parameters. */
#include "subject.c" // NOLINT(bugprone-suspicious-include)

#define BUY "shop::buy(char const*):%d;"

namespace shop
{
template <typename T> struct Basket
{
  __attribute__ ((always_inline)) T
  add (T count, int line) const
  {
    CALL (tell (BUY "shop::Basket<long>::add(long, int) const:%d", line, __LINE__));
    return count;
  }
};

namespace
{
/* GCC gives no linker name to an inlined function that is private to its file. */
INLINE void
pay (int line)
{
#ifdef __clang__
  CALL (tell (BUY "shop::(anonymous namespace)::pay(int):%d", line, __LINE__));
#else
  CALL (tell (BUY "shop::(anonymous namespace)::pay:%d", line, __LINE__));
#endif
}
}

APART void
buy (const char *item)
{
  Basket<long> ().add (1, __LINE__);
  pay (__LINE__);
}
}

int
main (int argc, char **argv)
{
  dl_iterate_phdr (take_first_module, nullptr);
  shop::buy (argv[0]);
  return 0;
}
