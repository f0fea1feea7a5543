/* The strategies that pins and options leave to an op or a value. */
#ifndef SHARDPLAN_SPACE_MENU_H
#define SHARDPLAN_SPACE_MENU_H

#include "shardplan/plan/setup.h"
#include "shardplan/space/lists.h"

struct menus {
    struct arena *arena;
    const struct setup *setup;
    struct lists *lists;
    struct map by_wishes, followers;
    const int *first_tied,
        *next_tied; /* the outputs tied to each parameter, as linked lists that end in -1 */
};

struct menus menus_new(struct arena *arena, const struct setup *setup, struct lists *lists);

/* Each of these is NULL if the pins leave nothing. */

/* A leader may finish by reduce-scatter; a follower accepts axes in any order. */
const struct strategy_list *menu_of_op(struct menus *menus, const struct instr *instr, bool leads);
/* For a value that is only handed on: a parameter, a slot, a conditional's result. */
const struct spec_list *menu_of_value(struct menus *menus, const struct value *value);
/* For an output that is tied to nothing. */
const struct spec_list *menu_of_output(struct menus *menus, int output);

/* For an input or a gradient: the option that some other spec would meet better than this one, or NULL. */
const char *menu_broken_option(struct menus *menus, const struct value *value, spec s);

#endif
