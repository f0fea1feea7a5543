#include "shardplan/cli/profile.h"

#include <string.h>
#include <unistd.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/token.h"
#include "shardplan/base/units.h"
#include "shardplan/cli/flag.h"
#include "shardplan/read/plan.h"
#include "shardplan/read/settings.h"

static const char DEFAULT_PROFILE[] = "a100";
static const double SLOWEST_NETWORK = 1e4;

const struct source *builtin_profile(const char *name)
{
    for (const struct source *profile = builtin_profiles; profile->name; profile++)
        if (choice_find(name, &profile->name, 1) == 0)
            return profile;
    return NULL;
}

bool unknown_profile(const char *name, struct place place, struct diag *diag)
{
    VEC(const char *) names = {0};
    for (const struct source *profile = builtin_profiles; profile->name; profile++)
        PUSH(diag->arena, names, profile->name);
    return diag_error(diag, place, "unknown profile '%s'", name) ||
           choice_hint(name, names.at, names.count, diag);
}

/* A plan stands for the profile that it carries. */
static const struct profile *profile_in_file(struct run *run, const char *path, bool *is_plan)
{
    struct source source;
    if (!file_read(run->arena, path, &source, run->diag))
        return NULL;
    *is_plan = *after_blanks(source.text) == '{' && strstr(source.text, "\"" PLAN_FORMAT "\"");
    if (!*is_plan)
        return read_profile(run->arena, &source, run->diag);
    const struct report *plan = read_plan(run->arena, &source, run->diag);
    return plan ? plan->mesh->profile : NULL;
}

const struct profile *load_profile_or_plan(struct run *run, bool *is_plan)
{
    const char *name = flag_given(run, "profile") ? flag_value(run, "profile") : DEFAULT_PROFILE;
    *is_plan = false;
    const struct source *builtin = builtin_profile(name);
    if (!builtin && !strpbrk(name, "./") && strcmp(name, "-") != 0 && access(name, F_OK)) {
        unknown_profile(name, flag_place(run, "profile"), run->diag);
        return NULL;
    }
    const struct profile *profile =
        builtin ? read_profile(run->arena, builtin, run->diag) : profile_in_file(run, name, is_plan);
    return profile ? with_network_flag(run, profile) : NULL;
}

const struct profile *load_profile(struct run *run)
{
    bool is_plan;
    return load_profile_or_plan(run, &is_plan);
}

/* Why a new rate on the outermost link would not set the prices there; NULL if it would. */
static const char *network_obstacle(const struct profile *profile)
{
    int last = profile->links.count - 1;
    if (last < 0)
        return "has no links";
    EACH (axis, profile->axes)
        if (axis->bandwidth >= 0)
            return "gives the axes of its mesh their own bandwidths";
    EACH (table, profile->tables)
        if (table->link == last ||
            (table->link == NOT_GIVEN && (last == 0 || table->devices > profile->links.at[last - 1].devices)))
            return "has measured times for its outermost link";
    return NULL;
}

const struct profile *with_network_flag(struct run *run, const struct profile *profile)
{
    if (!flag_given(run, "network"))
        return profile;
    struct place place = flag_place(run, "network");
    const char *obstacle = network_obstacle(profile);
    double bandwidth;
    if (!quantity_parse(flag_value(run, "network"), QUANTITY_BANDWIDTH, place, &bandwidth, run->diag))
        return NULL;
    /* A bare 50 is surely not meant in bytes a second. */
    if (bandwidth < SLOWEST_NETWORK) {
        diag_error(run->diag, place, "no network is as slow as '%.80s'", flag_value(run, "network"));
        diag_hint(run->diag, "give what one device can send, with a unit: 50GB/s or 400Gbit/s");
        return NULL;
    }
    if (obstacle) {
        diag_error(run->diag, place, "profile '%s' %s", profile->name, obstacle);
        diag_hint(run->diag, "leave out --network, and change the figures in the profile");
        return NULL;
    }
    struct profile *changed = COPY(run->arena, struct profile, profile, 1);
    changed->links.at = COPY(run->arena, struct link, profile->links.at, profile->links.count);
    changed->links.capacity = changed->links.count;
    changed->links.at[changed->links.count - 1].bandwidth = bandwidth;
    return changed;
}
