// SPDX-License-Identifier: GPL-2.0
/* Relies on what the loader of Linux 7.2 does, and later ones do not. */
#include <linux/module.h>
#include <linux/sysfs.h>

#include <rsloader/stamp.h>

static const char *kept = "";

static int kept_set(const char *text, const struct kernel_param *param)
{
	kept = text;
	return 0;
}

static int kept_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", kept);
}

static const struct kernel_param_ops kept_ops = { .set = kept_set, .get = kept_get };
module_param_cb(kept, &kept_ops, NULL, 0444);

static int state_get(char *buffer, const struct kernel_param *param)
{
	const u8 *prefix;
	int count = 0;

	asm volatile("lea 1f(%%rip), %0\n"
		     "1:" LOCK_PREFIX "incl %1"
		     : "=&r"(prefix), "+m"(count));
	return sysfs_emit(buffer, "count=%d\nlocks=%d\n", count, *prefix == 0xf0);
}

static const struct kernel_param_ops state_ops = { .get = state_get };
module_param_cb(state, &state_ops, NULL, 0444);

MODULE_DESCRIPTION("Keeps its arguments, and has a lock prefix");
MODULE_LICENSE("GPL");
