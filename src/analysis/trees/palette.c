#include "analysis/trees/palette.h"

#include "analysis/query/origin.h"
#include "base/arithmetic.h"
#include "base/hash-index.h"

typedef struct
{
  guint32 hash;
  guint32 n_functions;
  guint8 shade;
} Library;

static int
compare_sizes (gconstpointer a, gconstpointer b)
{
  const Library *x = a, *y = b;

  return x->n_functions != y->n_functions ? STK_COMPARE (y->n_functions, x->n_functions)
                                          : STK_COMPARE (x->hash, y->hash);
}

/* Every hue is given out before any is used again, in its other lightness. */
static void
deal_shades (GHashTable *libraries)
{
  g_autoptr (GList) list = g_list_sort (g_hash_table_get_values (libraries), compare_sizes);
  guint taken = 0, n_dealt = 0;

  for (GList *link = list; link != NULL; link = link->next, n_dealt++)
    {
      Library *library = link->data;
      guint hue = library->hash % STK_N_LIBRARY_HUES;

      if (n_dealt % STK_N_LIBRARY_HUES == 0)
        taken = 0;
      /* Three steps on, as neighbouring hues are the hardest to tell apart. */
      while (taken & 1U << hue)
        hue = (hue + 3) % STK_N_LIBRARY_HUES;
      taken |= 1U << hue;
      library->shade = (n_dealt - n_dealt % STK_N_LIBRARY_HUES + hue) % STK_N_LIBRARY_SHADES;
    }
}

static gpointer
compute_shades (const StkProfile *profile)
{
  const StkProvenance *known = stk_provenances_get (profile);
  g_autoptr (GHashTable) libraries = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autofree Library **of_function = g_new0 (Library *, profile->n_functions);
  guint8 *shades = g_new0 (guint8, profile->n_functions);

  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    if (known[id].origin == STK_ORIGIN_LIBRARY)
      {
        g_autofree char *name = stk_function_dup_library (profile, id);
        const char *version = strstr (name, ".so");
        /* Without its version, so that the colour outlasts an upgrade. */
        guint32 hash =
            stk_hash_bytes (name, version != NULL ? (gsize) (version - name) : strlen (name));

        of_function[id] = g_hash_table_lookup (libraries, GUINT_TO_POINTER (hash));
        if (of_function[id] == NULL)
          g_hash_table_insert (libraries, GUINT_TO_POINTER (hash),
                               of_function[id] = g_memdup2 (&(Library){ hash }, sizeof (Library)));
        of_function[id]->n_functions++;
      }

  deal_shades (libraries);
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    if (of_function[id] != NULL)
      shades[id] = of_function[id]->shade;
  return shades;
}

const guint8 *
stk_library_shades_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_shades, g_free };

  return stk_profile_derive (profile, &derivation);
}
