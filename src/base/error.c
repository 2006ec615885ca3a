#include "base/error.h"

GQuark
stk_error_quark (void)
{
  return g_quark_from_static_string ("stk-error");
}
