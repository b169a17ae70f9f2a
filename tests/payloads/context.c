// SPDX-License-Identifier: GPL-2.0
/* A program that says where its code runs, crashes there, or tells how a failed load is undone. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <net/net_namespace.h>

#include <rsloader/stamp.h>

static char *opens;
module_param(opens, charp, 0444);
MODULE_PARM_DESC(opens, "A file to open in init and in main");

static bool crash, fail;
module_param(crash, bool, 0444);
module_param(fail, bool, 0444);

static int *volatile nowhere;

static void describe(const char *place)
{
	struct file *file = filp_open(opens ?: "/etc/passwd", O_RDONLY, 0);

	pr_info("%s: open=%d gid=%u net=%u\n", place, PTR_ERR_OR_ZERO(file),
		from_kgid(&init_user_ns, current_gid()), current->nsproxy->net_ns->ns.inum);
	if (!IS_ERR(file))
		fput(file);
}

static void describe_teardown(const char *step)
{
	pr_info("teardown: %s: state=%d sysfs=%d references=%d\n", step, THIS_MODULE->state,
		THIS_MODULE->mkobj.kobj.state_in_sysfs, module_refcount(THIS_MODULE));
}

static int notify(struct notifier_block *block, unsigned long state, void *module)
{
	if (module == THIS_MODULE)
		describe_teardown("notifier");
	return NOTIFY_DONE;
}

static struct notifier_block notifier = { .notifier_call = notify };

static int setter_set(const char *text, const struct kernel_param *param)
{
	return *nowhere;
}

/* The last code of a module's that the loader calls. */
static void setter_free(void *argument)
{
	if (!fail)
		return;
	describe_teardown("parameters");
	unregister_module_notifier(&notifier);
}

static const struct kernel_param_ops setter_ops = { .set = setter_set, .free = setter_free };
module_param_cb(setter, &setter_ops, NULL, 0);

static int __init context_init(void)
{
	if (crash)
		return *nowhere;
	if (fail)
		return register_module_notifier(&notifier) ?: -EIO;
	describe("init");
	return 0;
}
module_init(context_init);

#ifndef NO_PROGRAM
#include <rsloader/payload.h>

int rsloader_main(void)
{
	describe("main");
	return 0;
}
#endif

static void __exit context_exit(void)
{
}
module_exit(context_exit);

MODULE_DESCRIPTION("Shows the context of its init, and the order of its teardown");
MODULE_LICENSE("GPL");
