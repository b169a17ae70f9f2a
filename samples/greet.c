// SPDX-License-Identifier: GPL-2.0
/*
 * Takes parameters:
 *
 *	echo 'params: count=3 who="big world"' | cat - greet.o > /dev/rsloader
 *	cat /sys/module/greet/parameters/who
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

/* With this line the bare .o names its kernel, so it can be stripped and signed. */
#include <rsloader/stamp.h>

static unsigned int count = 1;
module_param(count, uint, 0444);
MODULE_PARM_DESC(count, "How often to greet");

static char *who = "world";
module_param(who, charp, 0444);
MODULE_PARM_DESC(who, "Whom to greet");

static int __init greet_init(void)
{
	for (unsigned int i = 0; i < count; i++)
		pr_info("Hello, %s!\n", who);
	return 0;
}
module_init(greet_init);

static void __exit greet_exit(void)
{
	pr_info("Goodbye, %s\n", who);
}
module_exit(greet_exit);

MODULE_DESCRIPTION("Greets as its parameters say");
MODULE_LICENSE("GPL");
