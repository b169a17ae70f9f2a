// SPDX-License-Identifier: GPL-2.0
/* A live patch for /proc/cmdline, and for a module that may come later. */
#include <linux/livepatch.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include <rsloader/stamp.h>

/* A test turns the one relocation of this section into a live patch's own. */
extern char *patch_placeholder __weak;
static char **volatile unexported __section(".klp_data") = &patch_placeholder;

static int patched_cmdline_show(struct seq_file *file, void *unused)
{
	seq_printf(file, "patched: %s\n", unexported ? *unexported : "nothing");
	return 0;
}

static int patched_add(int left, int right)
{
	return left * right;
}

static struct klp_func kernel_functions[] = {
	{ .old_name = "cmdline_proc_show", .new_func = patched_cmdline_show },
	{}
};

static struct klp_func tables_functions[] = {
	{ .old_name = "tables_add", .new_func = patched_add },
	{}
};

static struct klp_object objects[] = {
	{ .funcs = kernel_functions },
	{ .name = "tables", .funcs = tables_functions },
	{}
};

static struct klp_patch patch = { .mod = THIS_MODULE, .objs = objects };

static int __init patch_init(void)
{
	return klp_enable_patch(&patch);
}
module_init(patch_init);

static void __exit patch_exit(void)
{
}
module_exit(patch_exit);

MODULE_INFO(livepatch, "Y");
MODULE_DESCRIPTION("A live patch");
MODULE_LICENSE("GPL");
