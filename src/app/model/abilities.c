#include "config.h"

#include "app/model/abilities.h"

#include <json-glib/json-glib.h>

#include "app/model/host.h"
#include "app/model/installation.h"

static void
free_ability (gpointer data)
{
  StkAbility *ability = data;

  g_free (ability->explanation);
  g_free (ability);
}

static void
add_ability (JsonArray *array, guint index, JsonNode *node, gpointer abilities)
{
  JsonObject *row = json_node_get_object (node);
  StkAbility *ability = g_new (StkAbility, 1);

  ability->available = json_object_get_boolean_member_with_default (row, "available", TRUE);
  ability->needs_privilege =
      json_object_get_boolean_member_with_default (row, "needs_privilege", FALSE);
  ability->explanation =
      g_strstrip (g_strjoin (" ", json_object_get_string_member_with_default (row, "reason", ""),
                             json_object_get_string_member_with_default (row, "remedy", ""), NULL));
  g_hash_table_insert (
      abilities, g_strdup (json_object_get_string_member_with_default (row, "name", "")), ability);
}

GHashTable *
stk_abilities_parse (const char *json, GError **error)
{
  static const char *const lists[] = { "kinds", "features" };
  g_autoptr (JsonNode) root = json_from_string (json, error);
  GHashTable *abilities;

  if (root == NULL || !JSON_NODE_HOLDS_OBJECT (root))
    return NULL;

  abilities = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_ability);
  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    {
      JsonNode *list = json_object_get_member (json_node_get_object (root), lists[i]);

      if (list != NULL && JSON_NODE_HOLDS_ARRAY (list))
        json_array_foreach_element (json_node_get_array (list), add_ability, abilities);
    }

  return abilities;
}

GHashTable *
stk_abilities_check (GCancellable *cancellable, GError **error)
{
  g_autofree char *command = stk_installation_find_command ();
  g_autofree char *json = stk_host_read_output (
      command, (const char *[]){ "check", "--format", "json", NULL }, cancellable, error);

  return json != NULL ? stk_abilities_parse (json, error) : NULL;
}

const StkAbility *
stk_abilities_get (GHashTable *abilities, const char *name)
{
  static char nothing[] = "";
  static const StkAbility assumed = { TRUE, FALSE, nothing };
  const StkAbility *ability = abilities != NULL ? g_hash_table_lookup (abilities, name) : NULL;

  return ability != NULL ? ability : &assumed;
}
