// SPDX-License-Identifier: GPL-2.0
/* Reaches the kernel's data in each of the ways that position-independent code does differently. */
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/sysfs.h>
#include <linux/uaccess.h>

#include <rsloader/stamp.h>

int access_twice(int value);

/* Only code takes its address, so nothing in the data tells objtool to leave its ENDBR. */
noinline int access_twice(int value)
{
	return 2 * value;
}

static noinline size_t length_by_tail_call(const char *text)
{
	return strlen(text);
}

static int state_get(char *buffer, const struct kernel_param *param)
{
	int (*function)(int) = access_twice;
	const char *text = "four";
	size_t size = 4;
	int length = 0;

	OPTIMIZER_HIDE_VAR(function);
	OPTIMIZER_HIDE_VAR(text);
	OPTIMIZER_HIDE_VAR(size);
#define SHOW(name, value) (length += sysfs_emit_at(buffer, length, name "=%d\n", (int)(value)))
	SHOW("pid", current->pid);
	SHOW("own_module", THIS_MODULE == param->mod && !strcmp(THIS_MODULE->name, "access"));
	SHOW("clock", get_jiffies_64() - jiffies + HZ < 2 * HZ);
	SHOW("not_copied", copy_to_user(NULL, text, size));
	SHOW("pointer", function(21));
	SHOW("tail_call", length_by_tail_call(text));
#ifdef CONFIG_X86
	SHOW("feature", cpu_feature_enabled(X86_FEATURE_XSAVE) == boot_cpu_has(X86_FEATURE_XSAVE));
#endif
	return length;
}

static const struct kernel_param_ops state_ops = { .get = state_get };
module_param_cb(state, &state_ops, NULL, 0444);

MODULE_DESCRIPTION("Reaches the kernel's data");
MODULE_LICENSE("GPL");
