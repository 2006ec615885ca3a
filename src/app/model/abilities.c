#include "config.h"

#include "app/model/abilities.h"

#include <yajl/yajl_tree.h>

#include "app/model/host.h"
#include "app/model/installation.h"

static void
free_ability (gpointer data)
{
  StkHostAbility *ability = data;

  g_free (ability->explanation);
  g_free (ability);
}

static yajl_val
get_member (yajl_val object, const char *name, yajl_type type)
{
  return yajl_tree_get (object, (const char *[]){ name, NULL }, type);
}

static const char *
get_text (yajl_val object, const char *name)
{
  yajl_val member = get_member (object, name, yajl_t_string);

  return member != NULL ? member->u.string : "";
}

static void
add_ability (GHashTable *abilities, yajl_val row)
{
  StkHostAbility ability = {
    .available = get_member (row, "available", yajl_t_false) == NULL,
    .needs_privilege = get_member (row, "needs_privilege", yajl_t_true) != NULL,
    .explanation =
        g_strstrip (g_strjoin (" ", get_text (row, "reason"), get_text (row, "remedy"), NULL)),
  };

  g_hash_table_insert (abilities, g_strdup (get_text (row, "name")),
                       g_memdup2 (&ability, sizeof ability));
}

GHashTable *
stk_host_abilities_parse (const char *json, GError **error)
{
  static const char *const lists[] = { "kinds", "features" };
  yajl_val root = yajl_tree_parse (json, NULL, 0);
  GHashTable *abilities;

  if (root == NULL)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "stoker check gave no JSON");
      return NULL;
    }

  abilities = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_ability);
  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    {
      yajl_val list = get_member (root, lists[i], yajl_t_array);

      for (gsize j = 0; list != NULL && j < list->u.array.len; j++)
        add_ability (abilities, list->u.array.values[j]);
    }

  yajl_tree_free (root);
  return abilities;
}

GHashTable *
stk_host_abilities_check (GCancellable *cancellable, GError **error)
{
  g_autofree char *command = stk_installation_find_command ();
  g_autofree char *json = stk_host_read_output (
      command, (const char *[]){ "check", "--format", "json", NULL }, cancellable, error);

  return json != NULL ? stk_host_abilities_parse (json, error) : NULL;
}

const StkHostAbility *
stk_host_abilities_get (GHashTable *abilities, const char *name)
{
  static char nothing[] = "";
  static const StkHostAbility assumed = { TRUE, FALSE, nothing };
  const StkHostAbility *ability = abilities != NULL ? g_hash_table_lookup (abilities, name) : NULL;

  return ability != NULL ? ability : &assumed;
}
