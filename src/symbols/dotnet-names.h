/* .NET calls its code by a signature in the notation of IL, with the tier that compiled it:
 *
 *   instance void [System.Private.CoreLib] System.Collections.Generic.List`1[int32]::Add(!0)[Tier1]
 *
 * This makes of that the name that a programmer would write, so that tiers, overloads and
 * instantiations are one function. Thread-safe.
 */
#pragma once

#include <glib.h>

typedef struct
{
  char *name;       /* "System.Collections.Generic.List.Add" */
  char *assembly;   /* "System.Private.CoreLib"; NULL for a stub of the runtime's */
  gboolean is_stub; /* glue that the runtime has made */
} StkDotnetName;

/* Fails for a symbol of any other form. */
gboolean stk_dotnet_name_parse (StkDotnetName *self, const char *symbol);
void stk_dotnet_name_clear (StkDotnetName *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkDotnetName, stk_dotnet_name_clear)
