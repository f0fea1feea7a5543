/* Reads the mesh, profile and options that a plan carries. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/mesh/build.h"
#include "shardplan/read/document.h"
#include "shardplan/read/options.h"
#include "shardplan/read/settings.h"

static const struct document_node *section(struct arena *arena, json_t *plan, const char *file,
                                           const char *key)
{
    return document_from_json(arena, json_object_get(plan, key), (struct place){.file = file, .path = key});
}

static bool read_axes(const struct document_node *list, struct mesh *mesh, struct diag *diag)
{
    enum { NAME, SIZE, KEYS };
    static const char *const keys[KEYS] = {"name", "size"};
    if (!node_expect(list, NODE_LIST, diag))
        return false;
    EACH (item, list->entries) {
        const struct document_node *node = item->value, *field[KEYS];
        const char *name = NULL;
        int size = 0;
        if (!node_fields(node, keys, KEYS, field, diag) ||
            !node_require(node, keys[NAME], field[NAME], diag) ||
            !node_require(node, keys[SIZE], field[SIZE], diag) || !node_text(field[NAME], &name, diag) ||
            !node_count(field[SIZE], 1, MAX_DEVICES, &size, diag) ||
            !mesh_add_axis(mesh, name, size, node->place, diag))
            return false;
    }
    return mesh_written_rank(mesh) || diag_error(diag, list->place, "the mesh has no axes") ||
           diag_hint(diag, "list them like {\"name\": \"x\", \"size\": 2}");
}

static bool read_device_ids(struct arena *arena, const struct document_node *list, struct mesh *mesh,
                            struct diag *diag)
{
    struct text ids = {.arena = arena};
    EACH (id, list->entries)
        text_printf(&ids, "%s,", id->value->text);
    return node_expect(list, NODE_LIST, diag) &&
           mesh_parse_device_ids(arena, text_string(&ids), list->place, mesh, diag);
}

static bool set_from_node(const struct option_info *option, const struct document_node *node,
                          struct option_input input)
{
    input.place = node->place;
    return node_text(node, &input.text, input.diag) && option_set(option, &input);
}

static bool read_option(const struct entry *entry, struct mesh *mesh, struct option_input input)
{
    const char *key = entry->key->text;
    if (strcmp(key, "pins") == 0)
        return pins_from_node(input.arena, entry->value, input.options, input.diag);
    if (strcmp(key, "rules") == 0)
        return rules_from_node(input.arena, entry->value, input.options, input.diag);
    if (strcmp(key, "device_ids") == 0)
        return read_device_ids(input.arena, entry->value, mesh, input.diag);
    const struct option_info *option = option_find(key);
    if (!option)
        return diag_error(input.diag, entry->key->place, "unknown option '%.80s'", key) ||
               diag_hint(input.diag, "a newer shardplan may have made this plan; use that, or plan again");
    if (option->kind != OPTION_LIST)
        return set_from_node(option, entry->value, input);
    if (!node_expect(entry->value, NODE_LIST, input.diag))
        return false;
    EACH (item, entry->value->entries)
        if (!set_from_node(option, item->value, input))
            return false;
    return true;
}

bool read_settings(struct arena *arena, json_t *plan, const char *file, struct mesh *mesh,
                   struct options *options, struct diag *diag)
{
    const struct document_node *axes = section(arena, plan, file, "mesh"),
                               *stored = section(arena, plan, file, "options");
    *mesh = (struct mesh){0};
    const char *stages =
        json_string_value(json_object_get(json_object_get(plan, "options"), "pipeline_axis"));
    mesh->stages.name = stages ? arena_printf(arena, "%s", stages) : NULL;
    *options = options_default();
    if (!read_axes(axes, mesh, diag) || !node_expect(stored, NODE_MAP, diag))
        return false;
    struct option_input input = {.arena = arena, .options = options, .mesh = mesh, .diag = diag};
    EACH (entry, stored->entries)
        if (!read_option(entry, mesh, input))
            return false;
    const struct profile *profile = profile_from_node(arena, section(arena, plan, file, "profile"), diag);
    return profile && mesh_connect(mesh, profile, axes->place, diag);
}
