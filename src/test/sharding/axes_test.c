/* Meshes of many axes. */
#include "shardplan/test/edit.h"

#define MLP "testdata/graphs/megatron_mlp.json"

static const struct {
    const char *plain, *padded;
} meshes[] = {
    {"a=2,b=4", "a=2,b=4,c=1"},
    {"a=2,b=4", "c=1,d=1,a=2,e=1,f=1,g=1,h=1,i=1,j=1,b=4,k=1,l=1"},
    {"a=2,b=2,c=2,d=2,e=2", "f=1,a=2,b=2,g=1,h=1,i=1,j=1,k=1,l=1,m=1,n=1,o=1,c=2,p=1,d=2,e=2"},
};

START_TEST(axes_of_one_device_change_nothing)
{
    json_t *plain = command_json(MLP " --mesh %s --profile " JUDGE_DEVICE, meshes[_i].plain);
    const char *text = command_output(MLP " --mesh %s --profile " JUDGE_DEVICE, meshes[_i].padded);
    json_t *padded = parse_json(text);
    ck_assert(json_equal(json_object_get(plain, "shardings"), json_object_get(padded, "shardings")));
    ck_assert(plan_figure(plain, "total_seconds") == plan_figure(padded, "total_seconds"));
    command_output("check " MLP " %s", scratch_file("plan.json", text));
}
END_TEST

SUITE(axes)
{
    tcase_add_loop_test(tc, axes_of_one_device_change_nothing, 0, COUNT(meshes));
}
