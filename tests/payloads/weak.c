// SPDX-License-Identifier: GPL-2.0
/* A weak import that nothing exports is NULL, and one that is exported is bound. */
#include <linux/module.h>

#include <rsloader/stamp.h>

extern int weak_absent __weak;
extern int provider_first __weak;

/* In code, gcc for arm64 would take these addresses from a GOT, which no module has. */
static int *volatile absent = &weak_absent;
static int *volatile first = &provider_first;

static int state_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "absent=%d\nfirst=%d\n", absent ? *absent : -1,
			  first ? *first : -1);
}

static const struct kernel_param_ops state_ops = { .get = state_get };
module_param_cb(state, &state_ops, NULL, 0444);

MODULE_DESCRIPTION("Has weak imports");
MODULE_LICENSE("GPL");
