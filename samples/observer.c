// SPDX-License-Identifier: GPL-2.0
/*
 * A load hook: it hears of every module that comes or goes, from either loader.
 *
 *	cat observer.o > /dev/rsloader; modprobe dummy; rmmod dummy; dmesg
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/notifier.h>

static int observe(struct notifier_block *block, unsigned long state, void *data)
{
	static const char *const words[] = {
		[MODULE_STATE_COMING] = "is linked, and about to start",
		[MODULE_STATE_LIVE] = "is live",
		[MODULE_STATE_GOING] = "is going",
	};
	const struct module *module = data;

	/* The stock loader takes any bytes for a name. */
	if (state < ARRAY_SIZE(words))
		pr_info("%*pE %s\n", (int)strlen(module->name), module->name, words[state]);
	return NOTIFY_OK;
}

static struct notifier_block hook = { .notifier_call = observe };

static int __init observer_init(void)
{
	return register_module_notifier(&hook);
}
module_init(observer_init);

static void __exit observer_exit(void)
{
	unregister_module_notifier(&hook);
}
module_exit(observer_exit);

MODULE_DESCRIPTION("Logs each load and unload");
MODULE_LICENSE("GPL");
